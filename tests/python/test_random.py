"""Generators, the draws that take probabilities, and nn.init."""

import copy
import math
import pickle
import threading

import numpy as np
import pytest

import tenuto as tn
from tenuto import nn
from tenuto.nn import init
from tenuto.utils.checkpoint import checkpoint

REALS = [tn.float16, tn.bfloat16, tn.float32, tn.float64]
DRAWS = {
    "rand": lambda **own: tn.rand(2, 3, **own),
    "randn": lambda **own: tn.randn(5, **own),
    "randint": lambda **own: tn.randint(100, (5,), **own),
    "randint_like": lambda **own: tn.randint_like(tn.zeros(5), 100, **own),
    "randperm": lambda **own: tn.randperm(9, **own),
    "randn_like": lambda **own: tn.randn_like(tn.zeros(5), **own),
    "bernoulli": lambda **own: tn.bernoulli(tn.full((40,), 0.5), **own),
    "bernoulli_": lambda **own: tn.zeros(40).bernoulli_(0.5, **own),
    "multinomial": lambda **own: tn.ones(2, 30).multinomial(5, **own),
    "with replacement": lambda **own: tn.multinomial(tn.ones(2, 30), 5, True, **own),
    "uniform_": lambda **own: tn.zeros(5).uniform_(-1, 1, **own),
    "normal_": lambda **own: tn.zeros(5).normal_(1, 2, **own),
    "trunc_normal_": lambda **own: init.trunc_normal_(tn.zeros(5), **own),
    "kaiming_normal_": lambda **own: init.kaiming_normal_(tn.zeros(2, 3), **own),
    "orthogonal_": lambda **own: init.orthogonal_(tn.zeros(2, 3), **own),
}


def seeded(seed):
    return tn.Generator().manual_seed(seed)


def values(x):
    return x.detach().double().numpy()


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_generator_gives_its_seeds_numbers_and_leaves_the_process_alone(draw):
    tn.manual_seed(3)
    expected = [draw().tolist() for _ in range(3)]
    assert expected[0] != expected[1]
    before, generator = tn.get_rng_state().tolist(), seeded(3)
    compiled = tn.compile(lambda: draw(generator=generator))
    assert [draw(generator=generator).tolist(), compiled().tolist(), compiled().tolist()] == expected
    assert tn.get_rng_state().tolist() == before


def test_the_state_can_be_read_set_and_stored():
    for generator in (tn.Generator(), tn.default_generator):
        tn.rand(3, generator=generator)
        state, twins = generator.get_state(), [copy.deepcopy(generator), pickle.loads(pickle.dumps(generator))]
        expected = tn.rand(3, generator=generator).tolist()
        for each in (*twins, generator.set_state(state)):
            assert tn.rand(3, generator=each).tolist() == expected
    tn.set_rng_state(state)
    assert tn.rand(3).tolist() == expected
    assert tn.manual_seed(-1).initial_seed() == tn.initial_seed() == 2**64 - 1
    generator = tn.Generator()
    assert generator.initial_seed() != tn.Generator().initial_seed()
    seed = generator.seed()
    assert tn.rand(3, generator=generator).tolist() == tn.rand(3, generator=seeded(seed)).tolist()
    with pytest.raises(tn.ArgumentError, match=r"generator_set_state: a random state is int64 \[2\], not float32"):
        generator.set_state(tn.zeros(2))
    with pytest.raises(TypeError, match=r"rand: expected a tenuto\.Generator, not int"):
        tn.rand(3, generator=5)


def test_a_block_has_its_thread_draw_from_a_generator():
    tn.manual_seed(4)
    weight, mask, other = nn.Linear(3, 3).weight.tolist(), tn.ones(20).dropout().tolist(), []
    tn.manual_seed(5)
    with seeded(4):
        assert nn.Linear(3, 3).weight.tolist() == weight
        tn.rand(3, generator=tn.Generator())
        thread = threading.Thread(target=lambda: other.extend(tn.rand(3).tolist()))
        thread.start()
        thread.join()
        assert tn.ones(20).dropout().tolist() == mask
    assert other == tn.rand(3, generator=seeded(5)).tolist()


def test_a_compiled_function_follows_the_generator_of_each_call():
    expected = [tn.rand(3, generator=seeded(seed)).tolist() for seed in (1, 2)]
    plain, given = tn.compile(lambda: tn.rand(3)), tn.compile(lambda generator: tn.rand(3, generator=generator))
    captured = tn.compile(lambda: tn.rand(3, generator=generator))
    inside = tn.compile(lambda seed: tn.rand(3, generator=seeded(seed)))
    for seed, numbers in [*zip((1, 2), expected, strict=True)] * 2:
        with seeded(seed):
            assert plain().tolist() == numbers
        generator = seeded(seed)
        assert given(seeded(seed)).tolist() == captured().tolist() == inside(seed).tolist() == numbers


@pytest.mark.parametrize("way", ["eager", "inside", "around", "whole step"])
def test_a_checkpointed_function_draws_the_same_from_each_generator(way):
    generator, x = tn.Generator(), tn.ones(8, requires_grad=True)

    def block(x):
        x = (x * tn.randn(8, generator=generator)).sin() * tn.rand(8)
        return x * tn.zeros(8).bernoulli_(0.8, generator=generator) * tn.rand(8, generator=seeded(9))

    def outcome(gradient):
        tn.manual_seed(1), generator.manual_seed(2)
        return [gradient().tolist() for _ in range(3)], generator.get_state().tolist(), tn.get_rng_state().tolist()

    compiled = tn.compile(block)
    function = {"inside": tn.compile(lambda x: checkpoint(block, x)), "around": lambda x: checkpoint(compiled, x)}.get(
        way, lambda x: checkpoint(block, x)
    )
    step = (tn.compile if way == "whole step" else lambda f: f)(lambda: tn.grad(function(x).sum(), [x])[0])
    assert outcome(step) == outcome(lambda: tn.grad(block(x).sum(), [x])[0])


@pytest.mark.parametrize("dtype", REALS)
def test_the_distributions(dtype):
    uniform, normal = (
        values(tn.zeros(50000, dtype=dtype).uniform_(2, 3)),
        tn.zeros(500, 100, dtype=dtype).T.normal_(1, 2),
    )
    assert uniform.min() >= 2
    assert uniform.max() < 3
    assert np.histogram(uniform, 4, (2, 3))[0] / 50000 == pytest.approx([0.25] * 4, abs=0.015)
    assert (values(normal).mean(), values(normal).std()) == pytest.approx((1, 2), abs=0.04)
    p = tn.tensor([0, 0.25, 0.875, 1], dtype=dtype)
    for drawn in (tn.bernoulli(p.expand(20000, 4)), tn.zeros(20000, 4, dtype=tn.bool).bernoulli_(p)):
        assert values(drawn).mean(0) == pytest.approx(values(p), rel=0.05, abs=0)
    weights = tn.tensor([[0, 1, 0, 3, 0], [4000, 0, 2000, 2000, 0]], dtype=dtype)
    shares = values(weights) / values(weights).sum(1, keepdims=True)
    many = weights[:, None].expand(2, 20000, 5)
    for drawn in (weights.multinomial(20000, True), many.multinomial(1)[..., 0], many.multinomial(2)[..., 0]):
        counts = [np.bincount(row, minlength=5) for row in drawn.numpy()]
        assert np.array(counts) / 20000 == pytest.approx(shares, rel=0.05, abs=0)
    pairs = many[1].multinomial(2).numpy()
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert (pairs == [2, 0]).all(1).mean() == pytest.approx(1 / 4 * 2 / 3, abs=0.012)


@pytest.mark.parametrize("high", [1, 7, 2**20 - 1, 2**20 + 1])
def test_many_whole_numbers_are_those_of_several_small_draws(high):
    generator = seeded(1)
    several = tn.cat([tn.randint(-3, high - 3, (200,), generator=generator) for _ in range(20)])
    assert tn.randint(-3, high - 3, (4000,), generator=seeded(1)).tolist() == several.tolist()


@pytest.mark.parametrize("categories", [1, 2, 7, 64])
def test_a_few_weights_draw_as_in_a_graph(categories):
    weights = tn.rand(3, categories) ** 9 * (tn.arange(categories) % 3 == 0)
    compiled = tn.compile(lambda: weights.multinomial(500, True, generator=seeded(1)))
    assert weights.multinomial(500, True, generator=seeded(1)).tolist() == compiled().tolist()


def test_extreme_weights():
    for scale in (1e-320, 1e308):
        weights = tn.tensor([scale, 0, scale], dtype=tn.float64)
        assert set(weights.multinomial(99, True).tolist()) == set(weights.multinomial(2).tolist()) == {0, 2}
    assert tn.tensor([0, 1e-300, 1e300], dtype=tn.float64).multinomial(2).tolist() == [2, 1]


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("bad", [-0.5, math.nan, math.inf])
@pytest.mark.parametrize(
    "draw",
    [
        lambda p, x: p.bernoulli(),
        lambda p, x: x.bernoulli_(p),
        lambda p, x: p.multinomial(1),
        lambda p, x: p.multinomial(2),
        lambda p, x: p.expand(2, 3).multinomial(2, True),
    ],
)
def test_a_bad_probability_is_named_and_changes_nothing(draw, bad, is_compiled):
    x, before = tn.full((3,), 7.0), tn.get_rng_state().tolist()
    with pytest.raises(tn.ArgumentError, match="a probability is " + ("below 0" if is_compiled else str(bad))):
        (tn.compile(draw) if is_compiled else draw)(tn.tensor([0.5, bad, 0.5]), x)
    assert (x.tolist(), tn.get_rng_state().tolist()) == ([7] * 3, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tn.tensor([[1.0], [0.0]]).multinomial(1), "multinomial: a row has no probability above 0"),
        (lambda: tn.tensor([1.0, 0, 1]).multinomial(3), "a row has 2 probabilities above 0, too few for 3 samples"),
        (lambda: tn.compile(lambda p: p.multinomial(1))(tn.zeros(2)), "a row has too few probabilities above 0"),
        (lambda: tn.ones(2).multinomial(3), "2 categories are too few for 3 samples"),
        (lambda: tn.ones(2).multinomial(0), "num_samples is 0"),
        (lambda: tn.ones(2, 0).multinomial(1), "has no categories"),
        (lambda: tn.ones(2).bernoulli_(1.5), r"bernoulli_: p is 1\.5, not from 0 to 1"),
        (lambda: tn.ones(2).bernoulli_(tn.ones(3)), "does not broadcast"),
        (lambda: tn.ones(2).uniform_(1, 0), "uniform_: no number lies from 1 up to 0"),
        (lambda: tn.ones(2).half().uniform_(0, 1e5), "not a finite float16"),
        (lambda: tn.ones(2).normal_(0, -1), "normal_: std is -1"),
        (lambda: tn.ones(2).long().normal_(), "int64"),
        (lambda: tn.ones(2, requires_grad=True).normal_(), "leaf"),
        (lambda: init.xavier_normal_(tn.ones(2)), "a weight has two axes or more"),
        (lambda: init.trunc_normal_(tn.ones(2), a=9, b=10), "less than 1e-10 of the distribution"),
        (lambda: init.calculate_gain("gelu"), 'calculate_gain: the nonlinearity is "gelu"'),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(tn.Error, match=message):
        call()


def test_an_overwritten_tensor_passes_no_gradient():
    x = tn.ones(3, requires_grad=True)
    y = x * 2
    y[0].normal_(), y[1:2].bernoulli_(x[:1] / 2)
    y.sum().backward()
    assert x.grad.tolist() == [0, 0, 2]


@pytest.mark.parametrize(
    ("fill", "std", "bound"),
    [
        (lambda w: init.uniform_(w, -3, 3), 3**0.5, 3),
        (lambda w: init.normal_(w, std=0.02), 0.02, None),
        (lambda w: init.trunc_normal_(w), 0.8796, 2),
        (lambda w: init.xavier_uniform_(w, 2), 2 * (2 / 750) ** 0.5, 2 * (6 / 750) ** 0.5),
        (lambda w: init.xavier_normal_(w), (2 / 750) ** 0.5, None),
        (lambda w: init.kaiming_uniform_(w, a=5**0.5), 1 / 750**0.5, 1 / 250**0.5),
        (lambda w: init.kaiming_normal_(w, mode="fan_out", nonlinearity="tanh"), 5 / 3 / 500**0.5, None),
    ],
)
def test_initializers_overwrite_a_parameter(fill, std, bound):
    weight = nn.Parameter(tn.zeros(100, 50, 5))
    assert fill(weight) is weight
    assert weight.is_leaf
    assert values(weight).std() == pytest.approx(std, rel=0.02)
    largest = abs(values(weight)).max()
    assert largest > 3 * std if bound is None else 0.99 * bound < largest <= bound * (1 + 1e-7)


def test_the_other_initializers():
    weight = nn.Parameter(tn.zeros(2))
    assert [fill(weight).tolist() for fill in (init.ones_, init.zeros_)] == [[1, 1], [0, 0]]
    assert init.constant_(weight, 0.5).tolist() == [0.5, 0.5]
    assert init.calculate_gain("leaky_relu", 1) == 1
    assert values(init.trunc_normal_(tn.zeros(9999), a=5, b=math.inf)).mean() == pytest.approx(5.1865, abs=0.01)
    for shape in ((3, 2, 4), (8, 3)):
        matrix = values(init.orthogonal_(nn.Parameter(tn.zeros(shape)), 2)).reshape(shape[0], -1)
        assert np.linalg.svd(matrix)[1] == pytest.approx([2] * 3, rel=1e-5)
    assert abs(np.mean([init.orthogonal_(tn.zeros(2, 2))[0, 0].item() for _ in range(300)])) < 0.15
