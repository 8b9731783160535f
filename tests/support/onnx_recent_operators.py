"""Cases of what opsets 27 to 29 added, and of Attention and Pad as onnx 1.24 defines them."""

from functools import partial

import numpy as np

from tests.support import onnx_operators as earlier
from tests.support.onnx_models import noise
from tests.support.onnx_operators import addends, attended, erf, key, other, query, scores, sigmoid, value, vector, x

case = partial(earlier.case, opset=29)


def linear_attention(rule, query_heads, value_heads, decay_width=1):
    """With 2 key heads of width 3, values of width 4, and 5 tokens."""
    q, k, v = noise(2, 5, query_heads, 3), noise(2, 5, 2, 3) / 2, noise(2, 5, value_heads, 4)
    decay = -abs(noise(2, 5, value_heads, decay_width)) if "gated" in rule else None
    beta = sigmoid(noise(2, 5, value_heads, 1)) if "delta" in rule else None
    states, heads = [noise(2, value_heads, 3, 4)], max(query_heads, value_heads)
    for t in range(5):
        state = states[-1] if decay is None else states[-1] * np.exp(decay[:, t, :, :, None])
        keys = k[:, t].repeat(value_heads // 2, 1)
        update = v[:, t] if beta is None else beta[:, t] * (v[:, t] - np.einsum("bhk,bhkv->bhv", keys, state))
        states.append(state + keys[..., None] * update[:, :, None])
    later = np.stack(states[1:], 1)
    y = np.einsum("bthk,bthkv->bthv", q.repeat(heads // query_heads, 2), later.repeat(heads // value_heads, 2)) / 3**0.5
    q, k, v, decay, beta, y = (None if each is None else each.reshape(2, 5, -1) for each in (q, k, v, decay, beta, y))
    counts = {"q_num_heads": query_heads, "kv_num_heads": 2, "v_num_heads": value_heads * (value_heads > 2)}
    return case(
        "LinearAttention", [q, k, v, states[0], decay, beta], (y, states[-1], later), update_rule=rule, **counts
    )


past, taps = noise(2, 3, 2), noise(3, 1, 2)
whole = np.concatenate([past, x], 2)
filtered = whole[..., :4] * taps[:, :, 0] + whole[..., 2:] * taps[:, :, 1] + vector[:3, None]
experts, biases, choices = noise(3, 4, 5), noise(3, 5), np.array([[2, 0], [2, 2], [0, 2]])
ahead = np.arange(5) - np.arange(2)[:, None]
codes, words = np.uint8([[1, 2, 3], [31, 0, 16]]), np.uint32([[1 | 2 << 5 | 3 << 10, 31 | 16 << 10]])
block = np.concatenate([np.float16([0.5]).view(np.uint8), np.arange(-16, 16, dtype=np.int8).view(np.uint8)])

RECENT_CASES = [
    case("Pad", [[1, 2, 3], [-4, 2], 7], [7]),
    case("Expm1", [x], np.expm1(x)),
    case("Log1p", [abs(x)], np.log1p(abs(x))),
    case("SwiGLU", [x, x + 1], x * sigmoid(2 * x) * (x + 1), alpha=2.0),
    case("GeGLU", [x, x + 1], x * (1 + erf(x / 2**0.5)) / 2 * (x + 1)),
    case("LogCumSumExp", [x * 100], np.logaddexp.accumulate(x * 100, 1), axis=1),
    case("HammingWindow", [8], np.hamming(8), periodic=0),
    case(
        "MeanVarianceNormalization",
        [x],
        (x - x.mean((0, 2))[:, None]) / (x.std((0, 2))[:, None] + 1),
        axes=[0, 2],
        epsilon=1.0,
    ),
    case("SpaceToDepth", [x.reshape(1, 6, 2, 2)], x.reshape(1, 24, 1, 1), blocksize=2, mode="CRD"),
    case("Gemm", [x, other, vector], x.mT @ other + vector, transA=1),
    case(
        "GroupedMatMul",
        [other, experts, choices, biases],
        np.einsum("mk,mskn->msn", other, experts[choices]) + biases[choices],
    ),
    case("ScatterElements", [[1.0, 2, 3], [0, -3, 2], [2.0, 6, 4]], [3, 2, 3.5], reduction="mean"),
    case("ScatterND", [[2**63 - 1, -1], [[0], [1]], [2**63 - 3, -2]], [2**63 - 2, -2], reduction="mean"),
    case(
        "CausalConvWithState",
        [x, taps, vector[:3], past],
        (filtered * sigmoid(filtered), x[..., 2:]),
        dilation=2,
        activation="silu",
    ),
    linear_attention("linear", 4, 2),
    linear_attention("gated", 2, 2, decay_width=3),
    linear_attention("gated_delta", 2, 4),
    case(
        "Attention",
        [query, key, value],
        attended(scores, (ahead >= 0) & (ahead <= 2)),
        left_window_size=0,
        right_window_size=2,
    ),
    case(
        "Attention",
        [query, key, value, None, None, None, [5, 3]],
        attended(scores, ahead <= [[[[3]]], [[[1]]]]),
        is_causal=1,
    ),
    case(
        "Attention",
        [query, key, value, addends],
        (attended(np.tanh(scores) + addends), key, value, np.tanh(scores)),
        softcap=1.0,
        qk_matmul_output_mode=1,
    ),
    case("Pack", [codes.T], words, bits=5, axis=0, output_type=12),
    case("Unpack", [words, 3], codes.T, bits=5, axis=0),
    case("Pack", [np.uint8([0, 1, 2, 0, 1, 1, 2])], np.uint8([102, 7]), radix=3, group_size=5),
    case("Unpack", [np.uint8([102, 7]), 7], np.uint8([0, 1, 2, 0, 1, 1, 2]), radix=3, group_size=5),
    case("DequantizePacked", [block], np.arange(-16, 16)[None] / 2, format="gguf:q8_0", shape=[1, 32]),
]
