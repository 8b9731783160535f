"""What the CPU does to make networks fast: Winograd's method, kept weights, and the layers and layouts of a graph."""

import math

import numpy as np
import pytest

import tenuto as tn

F = tn.nn.functional


@pytest.fixture(autouse=True)
def _three_threads():
    before = tn.get_num_threads()
    tn.set_num_threads(3)
    yield
    tn.set_num_threads(before)


def normal(*shape, dtype=tn.float32):
    return tn.tensor(np.random.default_rng(sum(shape)).standard_normal(shape)).astype(dtype)


def values(tensor):
    return tensor.detach().astype(tn.float64).numpy()


def with_gradients(x, w, dy, dtype=tn.float32, stride=1, groups=1):
    leaves = [each.astype(dtype).detach().requires_grad_() for each in (x, w)]
    y = tn.conv2d(*leaves, None, stride, 1, groups=groups)
    y.backward(dy.astype(dtype))
    return [values(each) for each in (y, leaves[0].grad, leaves[1].grad)]


def steps_of(compiled):
    lines = [line.split(" = ")[1] for line in str(compiled.graph()).splitlines() if " = " in line]
    return [line.split("(")[0] for line in lines if "(%" in line]


@pytest.mark.parametrize(
    ("samples", "channels", "filters", "height", "width"), [(3, 130, 70, 7, 9), (1, 17, 33, 37, 150)]
)
def test_winograd_keeps_to_its_error(samples, channels, filters, height, width):
    operands = normal(samples, channels, height, width), normal(filters, channels, 3, 3)
    dy = normal(samples, filters, height, width)
    for found, exact in zip(with_gradients(*operands, dy), with_gradients(*operands, dy, tn.float64), strict=True):
        assert np.std(found - exact) < 2e-6 * np.std(exact)
        assert np.abs(found - exact).max() < 2e-5 * np.std(exact)


@pytest.mark.parametrize("which", range(3))
@pytest.mark.parametrize("bad", [math.nan, math.inf, 3e37])
def test_what_is_not_finite_or_would_overflow_stays_in_its_windows(which, bad):
    operands = [normal(2, 16, 22, 23), normal(20, 16, 3, 3), normal(2, 20, 22, 23)]
    operands[which][(1, 3, 1, 1) if which == 1 else (1, 3, 9, 14)] = bad
    for found, exact in zip(with_gradients(*operands), with_gradients(*operands, tn.float64), strict=True):
        assert np.allclose(found, exact, rtol=1e-4, atol=1e-3, equal_nan=True)


@pytest.mark.parametrize(
    ("channels", "filters", "stride", "groups"), [(32, 130, 1, 1), (32, 130, 2, 1), (3, 8, 1, 1), (40, 40, 1, 40)]
)
def test_threads_do_not_change_the_bits(channels, filters, stride, groups):
    operands = (
        normal(3, channels, 42, 38),
        normal(filters, channels // groups, 3, 3),
        normal(3, filters, 42 // stride, 38 // stride),
    )

    def found_by(threads):
        tn.set_num_threads(threads)
        return np.concatenate([each.ravel() for each in with_gradients(*operands, stride=stride, groups=groups)])

    alone = found_by(1)
    assert all(np.array_equal(found_by(threads), alone) for threads in (2, 7))


@pytest.mark.parametrize("wrap", [tn.compile, lambda function: function])
def test_a_change_to_a_weight_or_a_norm_is_seen_after_many_runs(wrap):
    x, w, mean, variance = tn.ones(1, 16, 9, 9), tn.ones(16, 16, 3, 3), tn.zeros(16), tn.ones(16)
    layer = wrap(lambda x: tn.batch_norm(tn.conv2d(x, w), mean, variance, eps=0))
    for changed, factor, expected in [(w, 1, 144), (w, 2, 288), (variance, 4, 144)]:
        changed *= factor
        assert all(np.all(values(layer(x)) == expected) for _ in range(8))


# Each has the steps that are left of it.
ENDINGS = {
    "a norm, a residual and relu": (lambda h, r, c: F.relu(r + F.batch_norm(h, *c)), 1),
    "a norm with no weight, and relu6": (lambda h, r, c: F.relu6(F.batch_norm(h, *c[:2])), 1),
    "a factor, a term and a clip": (lambda h, r, c: tn.clip(h * c[0].view(-1, 1, 1) + c[1].view(-1, 1, 1), -1, 2), 1),
    "a residual that is broadcast": (lambda h, r, c: F.hardtanh(h + r[0, 0]), 1),
    "a transposed copy": (lambda h, r, c: F.relu(h).permute(0, 3, 2, 1).contiguous(), 1),
    "steps in another order": (lambda h, r, c: F.relu(h) + r, 2),
    "sums that are read twice": (lambda h, r, c: F.relu(h) + h, 2),
    "part of the sums": (lambda h, r, c: F.relu(h[:, 1:]), 2),
    "a bound that is NaN": (lambda h, r, c: tn.clip(h, math.nan), 2),
}


@pytest.mark.parametrize("dtype", [tn.float32, tn.float64])
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(("size", "groups"), [(1, 1), (3, 1), (3, 40), (3, 20)])
def test_a_graph_makes_one_layer_of_a_convolution_and_what_follows(size, groups, ending, dtype):
    finish, expected_steps = ENDINGS[ending]
    x, residual = normal(2, 40, 9, 10, dtype=dtype), normal(2, 40, 9, 10, dtype=dtype).flip(0)
    w, bias = normal(40, 40 // groups, size, size, dtype=dtype), normal(40, dtype=dtype)
    by_channel = list(normal(4, 40, dtype=dtype) ** 2 + 0.5)
    x[1, 2, 3, 4] = math.nan

    def network(x):
        return finish(tn.conv2d(x, w, bias, 1, size // 2, groups=groups), residual, by_channel)

    compiled = tn.compile(network)
    for given in (x.nan_to_num(), x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)):
        assert np.allclose(values(compiled(given)), values(network(given)), rtol=1e-4, atol=1e-4, equal_nan=True)
    assert len(steps_of(compiled)) == expected_steps


def test_a_convolution_does_not_wait_past_a_write_to_its_input():
    @tn.compile
    def network(x, w):
        h = tn.conv2d(x, w)
        x += 1
        return F.relu(h)

    assert np.all(values(network(tn.ones(1, 8, 4, 4), tn.ones(8, 8, 2, 2))) == 32)


@pytest.mark.parametrize("dtype", [tn.bfloat16, tn.float16])
def test_half_floats_are_still_rounded_after_each_step(dtype):
    x, w = normal(2, 16, 9, 9, dtype=dtype), normal(16, 16, 3, 3, dtype=dtype)

    def network(x):
        return tn.conv2d(F.relu6(tn.conv2d(x, w, padding=1)), w, padding=1) + x

    assert np.array_equal(values(tn.compile(network)(x)), values(network(x)))


@pytest.mark.parametrize("samples", [1, 2])
def test_a_network_of_slices_and_concatenations_has_the_same_results_in_a_graph(samples):
    shapes = [(32, 3, 3, 3), (16, 16, 3, 3), (48, 1, 3, 3), (48, 16, 2, 2), (8, 64, 1, 1)]
    weights = [(normal(*shape) / math.sqrt(math.prod(shape[1:]))).requires_grad_() for shape in shapes]

    def network(x):
        h = F.relu(tn.conv2d(x, weights[0], padding=1))
        h = tn.concat([h, h[:, 16:] + F.silu(tn.conv2d(h[:, :16], weights[1], padding=1))], axis=1)
        low = F.relu6(tn.conv2d(F.max_pool2d(h, 2), weights[2], padding=1, groups=48))
        return tn.conv2d(tn.concat([tn.conv_transpose2d(low, weights[3], stride=2), h], axis=1), weights[4])

    def results(function):
        x = normal(samples, 3, 12, 14)
        with tn.no_grad():
            inferred = function(x)
        assert inferred.is_contiguous()
        return [inferred, *tn.autograd.grad([function(x).square().mean()], weights)]

    for found, expected in zip(results(tn.compile(network)), results(network), strict=True):
        assert np.allclose(values(found), values(expected), atol=1e-4)
