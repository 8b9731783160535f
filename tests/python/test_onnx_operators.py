"""ONNX's operators, one node at a time. tests/support/onnx_operators.py has the cases."""

import re
from pathlib import Path

import numpy as np
import pytest

import tenuto as tn
from tests.support.onnx_models import noise
from tests.support.onnx_operators import CASES, case, images, peaks, weight, x
from tests.support.onnx_recent_operators import RECENT_CASES, block, codes, experts, words


@pytest.mark.parametrize("each", CASES + RECENT_CASES, ids=str)
def test_values(each, tmp_path):
    each.check(tmp_path)
    each.check(tmp_path, stores=True)


def has_gradient(each):
    first = each.inputs[0]
    has_floats = first is not None and first.size and first.dtype == each.outputs[0].dtype == np.float32
    has_ties = first is peaks or each.operator in ("Hardmax", "LpNormalization")
    return has_floats and not has_ties


@pytest.mark.parametrize("each", [each for each in CASES + RECENT_CASES if has_gradient(each)], ids=str)
def test_gradients_match_finite_differences(each, tmp_path):
    loaded, given = each.load(tmp_path)
    first, *others = (tn.tensor(np.float64(v) if v.dtype == np.float32 else v) for v in given.values())
    direction, weights = (
        tn.tensor(np.float64(noise(*first.shape))),
        tn.tensor(np.float64(noise(*each.outputs[0].shape))),
    )

    def loss(at):
        return (next(iter(loaded.run(dict(zip(given, [at, *others], strict=True))).values())) * weights).sum()

    slope = (loss(first + 1e-6 * direction) - loss(first - 1e-6 * direction)).item() / 2e-6
    first.requires_grad = True
    loss(first).backward()
    assert (first.grad * direction).sum().item() == pytest.approx(slope, rel=1e-5, abs=1e-6)


many = np.full(4000, 0.25, np.float32)


@pytest.mark.parametrize(
    ("each", "mean", "deviation"),
    [
        (case("RandomUniform", [], shape=[4000], low=1.0, high=3.0), 2, 3**-0.5),
        (case("RandomUniformLike", [many]), 0.5, 12**-0.5),
        (case("RandomNormal", [], shape=[4000], mean=5.0, scale=0.5), 5, 0.5),
        (case("RandomNormalLike", [many]), 0, 1),
        (case("Bernoulli", [many]), 0.25, 0.1875**0.5),
        (case("Multinomial", [[[0, -np.inf, np.log(3)]]], sample_size=4000), 1.5, 0.75**0.5),
        (case("Dropout", [many * 4, 0.2, True]), 1, 0.5),
        (case("Dropout", [many * 4, 0.2, True], (0, 0)), 1, 0.5),
    ],
    ids=str,
)
def test_random_numbers(each, mean, deviation, tmp_path):
    tn.manual_seed(0)
    drawn, *mask = each.run(tmp_path, stores=True)
    assert (drawn.size, drawn.mean(), drawn.std()) == pytest.approx((4000, mean, deviation), abs=0.05)
    assert all(np.array_equal(kept, drawn != 0) for kept in mask)


@pytest.mark.parametrize(
    ("each", "message"),
    [
        (case("Pad", [x, [0] * 6], mode="mirror"), "not supported: Pad with mode=mirror"),
        (case("Cast", [x], to=8), "not supported: the dtype string"),
        (case("MaxPool", [x], kernel_shape=[1] * 4), "not supported: MaxPool with 4 spatial axes"),
        (case("RandomNormalLike", [x], seed=1.0), "not supported: RandomNormalLike with a seed"),
        (case("Attention", [x, x, x], qk_matmul_output_mode=4), "qk_matmul_output_mode=4"),
        (case("Attention", [x, x, x]), "needs a q_num_heads"),
        (case("Reshape", [x, [1, 1, 24, 0]]), "needs a rank of at least 4"),
        (case("Concat", [x, None], axis=0), "input 1 is missing"),
        (case("Split", [x, [1, 2]], (0, 0)), "do not make up axis 0"),
        (case("Pad", [x, [-(2**63), 0, 0, 0, 0, 0]]), "crops more than axis 0 has"),
        (case("Gather", [x, [2]]), "out of range"),
        (case("GatherND", [x, [0] * 4]), "do not fit"),
        (case("Conv", [images, weight], strides=[0, 1]), "strides is"),
        (case("Conv", [images, weight], kernel_shape=[2, 2]), "does not fit the kernel"),
        (case("MatMulInteger", [x, x]), "not int8 or uint8"),
        (case("Attention", [x, x, x], left_window_size=-2), "left_window_size=-2"),
        (case("LinearAttention", [x, x, x], q_num_heads=3, kv_num_heads=2), "with 3 query, 2 key and 2 value heads"),
        (case("LinearAttention", [x, x, x], q_num_heads=1, kv_num_heads=1), "rules take a decay"),
        (case("CausalConvWithState", [x, x], activation="relu"), "with activation=relu"),
        (case("GroupedMatMul", [x[0], experts, [[0], [-1], [0]]]), "the group -1 is out of range"),
        (case("SwiGLU", [x, x[0]]), "should have the shape"),
        (case("Pack", [codes], bits=4), "the code 31 is out of range"),
        (case("Pack", [codes], radix=2, group_size=63), "not supported: Pack with"),
        (case("Unpack", [words, 2**62], bits=5), "does not hold rows"),
        (case("DequantizePacked", [block], format="gguf:tq1_0", shape=[256]), "with format=gguf:tq1_0"),
        (case("DequantizePacked", [block], format="gguf:q8_0", shape=[64]), "takes 68 bytes"),
        (case("RotaryEmbedding", [x, x, x], num_heads=1), "should have the shape"),
    ],
    ids=str,
)
def test_refusals(each, message, tmp_path):
    with pytest.raises(tn.Error, match=message):
        each.run(tmp_path)


def test_the_manual_lists_the_operators():
    root = Path(__file__).parents[2]
    sources = [path.read_text() for path in (root / "core/models/onnx").rglob("*.c") if "microsoft" not in path.stem]
    tables = "".join(source.partition("\nTN_ONNX_FAMILY(")[2] for source in sources)
    section = (root / "docs/onnx.md").read_text().partition("\n## Operators\n")[2].partition("\n- ")[0]
    assert sorted(re.findall(r"`(\w+)`", section)) == sorted({"Constant", *re.findall(r'[{(]"([A-Z]\w*)",', tables)})
