"""Fused kernels take half floats and strides a tile at a time: in little memory, and with one rounding."""

import numpy as np
import pytest
from peak_memory import measured

import tenuto as tn

# Of x[batch, channels, height, width], and vectors for its channels and its width.
OPERATIONS = {
    "softmax": "tn.softmax(x, -1)",
    "softmax across": "tn.softmax(x, 1)",
    "log_softmax across": "tn.log_softmax(x, 2)",
    "log_softmax": "tn.log_softmax(x, -1)",
    "layer_norm": "tn.layer_norm(x, x.shape[-1:], across, across)",
    "rms_norm": "tn.rms_norm(x, x.shape[-1:], across)",
    "batch_norm": "tn.batch_norm(x, None, None, channels, channels, training=True)",
    "group_norm": "tn.group_norm(x, 2, channels, channels)",
    "cross_entropy": "tn.cross_entropy(x.flatten(0, 2), tn.ones(x.size // x.shape[-1]).long(), reduction='sum')",
    "rope": "tn.rotary_embedding(x)",
    "max_pool": "tn.max_pool2d(x, 3, 2, 1)",
    "avg_pool": "tn.avg_pool2d(x, 3, 2, 1)",
    "adaptive_max_pool": "tn.adaptive_max_pool2d(x, (37, 9))",
}

MEASURE = """
import tenuto as tn

tn.set_num_threads(2)
x, channels, across = (tn.ones(shape, dtype="float16").requires_grad_() for shape in ((8, 16, 256, 512), 16, 512))
before = peak()
y = {}
forward = peak() - before - y.nbytes
tn.autograd.grad([y], [x], [y.detach()])
print(forward / x.nbytes, (peak() - before - y.nbytes) / x.nbytes - 1)
"""


@pytest.mark.parametrize("name", OPERATIONS)
def test_half_floats_take_their_result_and_little_more(name):
    assert max(measured(MEASURE.format(OPERATIONS[name]))) < 0.4  # of the input's bytes. A copy in float32 would be 2.


LAYOUTS = {
    "row-major": lambda x: x,
    "channels last": lambda x: x.moveaxis(1, -1).contiguous().moveaxis(-1, 1),
    "reversed with gaps": lambda x: tn.stack([x, x], -1).flip((0, 3)).contiguous().flip((0, 3))[..., 1],
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(3, 6, 190, 94), (2, 32, 75, 60)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-3), ("bfloat16", 2e-2), ("float32", 2e-5)])
def test_any_dtype_and_layout_follows_the_definition(name, layout, shape, dtype, tolerance):
    def outcome(operands, is_definition):
        x, channels, across = leaves = [each.detach().requires_grad_() for each in operands]
        y = eval(OPERATIONS[name], {"tn": tn, "x": x, "channels": channels, "across": across})
        tn.manual_seed(1)
        upstream = tn.randn(y.shape).astype(dtype).astype(y.dtype)
        if y.ndim == 4 and not is_definition:
            upstream = LAYOUTS[layout](upstream)
        grads = tn.autograd.grad([y], leaves, [upstream], create_graph=is_definition, allow_unused=True)
        return [each.detach().astype("float64").numpy() for each in (y, *grads) if each is not None]

    x, *vectors = (tn.randn(size).astype(dtype) for size in (shape, shape[1], shape[3]))
    if name == "cross_entropy":
        x = x[:1, :2]  # so that the sum is in float16's range
    expected = outcome([each.astype("float64") for each in (x, *vectors)], True)
    for ours, right in zip(outcome([LAYOUTS[layout](x), *vectors], False), expected, strict=True):
        np.testing.assert_allclose(ours, right, atol=tolerance * np.abs(right).max())


@pytest.mark.parametrize(
    ("pool", "shape", "arguments"),
    [
        (tn.max_pool1d, (2, 3, 20000), (4, 3, 2, 5, True)),
        (tn.max_pool1d, (1, 17, 9000), (2, 7)),
        (tn.max_pool1d, (3, 1, 9000), (300, 170, 150)),
        (tn.max_pool3d, (2, 16, 41, 20, 21), (3, 2, 1, 2)),
        (tn.max_pool2d, (2, 16, 1, 9001), ((1, 5), 1)),
        (tn.avg_pool1d, (2, 16, 9000), (5, 2, 2, True, False)),
        (tn.adaptive_avg_pool1d, (1, 2, 9000), (20001,)),
        (tn.adaptive_max_pool2d, (1, 32, 300, 70), ((7, 3),)),
    ],
)
@pytest.mark.parametrize("is_channels_last", [False, True])
def test_the_bands_of_a_large_plane_meet_exactly(pool, shape, arguments, is_channels_last):
    x = LAYOUTS["channels last" if is_channels_last else "row-major"](tn.randn(shape)).requires_grad_()
    y = pool(x, *arguments)
    upstream = y.detach() + 1
    fused, defined = (
        tn.autograd.grad([pool(x, *arguments)], [x], [upstream], create_graph=each)[0] for each in (False, True)
    )
    np.testing.assert_allclose(fused.numpy(), defined.detach().numpy(), atol=1e-4)
    # Pooling is homogeneous, so the gradient also vouches for the result.
    assert (fused * x).astype("float64").sum().item() == pytest.approx(
        (upstream * y).astype("float64").sum().item(), rel=1e-5
    )
