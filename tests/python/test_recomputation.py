import gc
import weakref

import numpy as np
import pytest
from peak_memory import measured

import tenuto as tn
from tenuto.utils.checkpoint import checkpoint, checkpoint_sequential


def network():
    tn.manual_seed(0)
    layers = tn.nn.Linear(4, 4), tn.nn.BatchNorm1d(4), tn.nn.Dropout(0.3), tn.nn.Tanh(), tn.nn.Linear(4, 2)
    return tn.nn.Sequential(*layers)


@pytest.mark.parametrize("compiled", ["no", "loss", "step"])
@pytest.mark.parametrize("call", [checkpoint, lambda model, x: checkpoint_sequential(model, 2, x)])
def test_training_is_the_same_with_dropout_and_running_statistics(call, compiled):
    def trained(call):
        model = network()
        optimizer = tn.optim.SGD(model.parameters(), lr=0.1)

        def loss(x):
            return call(model, x).square().mean()

        loss_of = tn.compile(loss) if compiled == "loss" else loss

        def step(x):
            loss_of(x).backward()
            optimizer.step()
            optimizer.zero_grad()

        run = tn.compile(step) if compiled == "step" else step
        for _ in range(3):
            run(tn.randn(8, 4))
        return {key: value.reshape(-1).tolist() for key, value in model.state_dict().items()}

    expected = trained(lambda model, x: model(x))
    assert trained(call) == {key: pytest.approx(values, abs=1e-6) for key, values in expected.items()}


def test_the_second_call_has_the_autocast_of_the_first():
    def gradient(call):
        model = network()
        with tn.autocast("cpu"):
            y = call(model, call(model[0], tn.randn(8, 4)))
        y.float().sum().backward()
        return model[0].weight.grad.tolist()

    assert gradient(checkpoint) == gradient(lambda model, x: model(x))
    assert not tn.is_autocast_enabled("cpu")


def test_any_arguments_and_results():
    def function(pair, *, scale):
        with tn.no_grad():
            constant = pair[0] * pair[0]
        return {"y": pair[0] * pair[1] * scale * constant, "note": "text"}

    x = tn.tensor([2.0], requires_grad=True)
    result = checkpoint(function, (x, x), scale=3, use_reentrant=False)
    result["y"].backward()
    assert (result["note"], x.grad.item()) == ("text", 48)


def test_an_exception_comes_through_from_either_call():
    x, calls = tn.ones(1, requires_grad=True), []

    def function(y):
        calls.append(None)
        if len(calls) > 1:
            raise KeyError(len(calls))
        return y * y

    y = checkpoint(function, x)
    with pytest.raises(KeyError, match="2"):
        y.backward()
    with pytest.raises(KeyError, match="3"):
        checkpoint(function, x)
    assert x.grad is None
    assert tn.is_grad_enabled()


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_closure_over_a_loops_layer_fails_the_pass(is_frozen):
    x = tn.randn(2, 4, requires_grad=True)
    for layer in [tn.nn.Linear(4, 4).requires_grad_(not is_frozen) for _ in range(2)]:
        x = checkpoint(lambda y: layer(y).tanh(), x)  # noqa: B023
    with pytest.raises(tn.TapeError, match="only when it ran again"):
        x.sum().backward()


def test_a_weight_that_was_replaced_fails_the_pass():
    layer = tn.nn.Linear(4, 4)
    y = checkpoint(layer, tn.randn(2, 4, requires_grad=True))
    layer.weight = tn.nn.Parameter(tn.ones(4, 4))
    with pytest.raises(tn.TapeError, match="only when it ran again"):
        y.sum().backward()


def test_a_closure_over_a_loops_mask_fails_the_pass():
    x = tn.randn(2, 4, requires_grad=True)
    for _ in range(2):
        mask = tn.randn(2, 4)
        x = checkpoint(lambda y: (y * mask).tanh(), x)  # noqa: B023
    with pytest.raises(tn.TapeError, match="only when it ran again"):
        x.sum().backward()


def test_a_cache_that_the_first_call_fills_may_be_read_but_not_written():
    def gradient(writes):
        x, cache = tn.ones(2, requires_grad=True), []

        def function(y):
            cache[:] = cache or [tn.full((2,), 3.0)]
            return y * y * (cache[0].mul_(2).clone() if writes else cache[0])

        checkpoint(function, x).sum().backward()
        return x.grad.tolist()

    assert gradient(writes=False) == [6, 6]
    with pytest.raises(tn.TapeError, match="did something else"):
        gradient(writes=True)


@pytest.mark.parametrize("trains", [True, False])
def test_a_change_of_mode_fails_the_pass(trains):
    model = tn.nn.Sequential(tn.nn.Linear(4, 4), tn.nn.BatchNorm1d(4), tn.nn.Tanh()).train(trains)
    y = checkpoint(model, tn.randn(3, 4))
    model.train(not trains)
    with pytest.raises(tn.TapeError, match="when it ran again"):
        y.sum().backward()


@pytest.mark.parametrize("is_wrapped", [True, False])
@pytest.mark.parametrize("value", [1, 5])
def test_a_write_through_numpy_fails_the_pass_if_it_changes_a_value(is_wrapped, value):
    weight, array = tn.ones(3, requires_grad=True), np.array([1, 1, np.nan], np.float32)
    x = tn.from_numpy(array) if is_wrapped else tn.tensor(array)
    y = checkpoint(lambda x: weight * x, x)
    (array if is_wrapped else x.numpy())[0] = value
    if value == 1:
        y.sum().backward()
        assert weight.grad[:2].tolist() == [1, 1]
    else:
        with pytest.raises(tn.TapeError, match="has been written to since"):
            y.sum().backward()


def test_a_result_that_is_dropped_frees_the_function():
    model = network()
    watched = weakref.ref(model)
    gc.disable()
    try:
        y = checkpoint(model, tn.randn(8, 4))
        del model
        assert watched() is not None
        del y
        assert watched() is None
    finally:
        gc.enable()


def test_too_many_segments():
    with pytest.raises(tn.ArgumentError, match="5 functions cannot make 6 segments"):
        checkpoint_sequential(network(), 6, tn.randn(8, 4))


def test_twelve_blocks_take_a_third_of_the_memory():
    code = """
import sys, tenuto as tn
from tenuto.utils.checkpoint import checkpoint
nn = tn.nn
blocks = [nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64)) for _ in range(12)]
x = tn.randn(8192, 64)
before = peak()
for block in blocks:
    x = x + (checkpoint(block, x) if sys.argv[1] == "on" else block(x))
x.sum().backward()
print(peak() - before)
"""
    peaks = [measured(code, mode)[0] for mode in ("on", "off")]
    assert peaks[0] < peaks[1] / 3
