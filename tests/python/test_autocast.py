import pytest

import tenuto as tn
from tenuto import nn
from tenuto.nn import functional as F  # noqa: N812


def test_blocks_nest_and_end_with_an_exception():
    x = tn.ones((2, 2))
    with tn.autocast("cpu", tn.float16):
        with tn.autocast("cpu", enabled=False):
            assert (x @ x).dtype == tn.float32
            assert not tn.is_autocast_enabled("cpu")
        with tn.autocast("cpu"), tn.autocast("cuda"):
            assert (x @ x).dtype == tn.float16
            assert tn.is_autocast_enabled()
    with pytest.raises(KeyError), tn.autocast("cpu"):
        raise KeyError
    assert (x @ x).dtype == tn.float32
    assert (tn.get_autocast_dtype("cpu"), tn.get_autocast_dtype("cuda")) == (tn.bfloat16, tn.float16)
    assert tn.autocast("cpu")(lambda: x @ x)().dtype == tn.bfloat16


def test_a_wrong_dtype_is_refused():
    with pytest.raises(tn.DTypeError, match="not int32"), tn.autocast("cpu", tn.int32):
        pass
    assert not tn.is_autocast_enabled("cpu")


def test_a_weight_is_cast_once():
    w = tn.ones((2,), requires_grad=True)
    with tn.autocast("cpu"):
        # The uses of one cast add their gradients in bfloat16, which has no 257.
        (w @ tn.tensor([256.0, 0.0]) + w @ tn.tensor([1.0, 3.0])).backward()
    assert w.grad.tolist() == [256, 3]


def test_a_kept_cast_sees_every_kind_of_write():
    w, x = tn.ones((2,), requires_grad=True), tn.ones((2,))
    optimizer = tn.optim.SGD([w], lr=0.5)
    with tn.autocast("cpu"):
        (w @ x).backward()
        optimizer.step()
        assert (w @ x).item() == 1
        with tn.no_grad():
            assert (w @ x).item() == 1
            tn.einsum("i->i", w).fill_(9)
            assert (w @ x).item() == 1
        shared = w.detach().numpy()
        assert (w @ x).item() == 1
        shared[:] = 3
        assert (w @ x).item() == 6


def test_the_parts_of_an_operation_and_quantized_products_stay_in_float32():
    x, w = tn.randn(8, 32), tn.randn(4, 32).astype(tn.q8_0)
    expected = [tn.cov(x), tn.linalg.matrix_exp(x[:, :8]), F.linear(x, w)]
    with tn.autocast("cpu"):
        found = [tn.cov(x), tn.linalg.matrix_exp(x[:, :8]), F.linear(x, w)]
    assert [each.tolist() for each in found] == [each.tolist() for each in expected]


def test_a_compiled_function_follows_the_setting_of_each_call():
    x, product = tn.ones((2, 2)), tn.compile(lambda x: x @ x)
    for dtype in (tn.float32, tn.bfloat16, tn.float16, tn.float32):
        with tn.autocast("cpu", dtype):
            assert product(x).dtype == dtype


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_compiled_step_trains_as_an_eager_one_does(is_shared):
    def losses(wrap):
        tn.manual_seed(1)
        model, x, y = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1)), tn.randn(32, 8), tn.randn(32, 1)
        optimizer, shared = tn.optim.SGD(model.parameters(), lr=0.1), tn.autocast("cpu")

        @wrap
        def step():
            with shared if is_shared else tn.autocast("cpu"):
                loss = F.mse_loss(model(x), y)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss.detach()

        return [step().item() for _ in range(8)]

    eager = losses(lambda step: step)
    assert eager[-1] < 0.9 * eager[0]
    assert losses(tn.compile) == pytest.approx(eager, rel=1e-2)


def test_a_write_through_numpy_is_seen_by_the_next_cast():
    weight, x = tn.ones(2, 2, requires_grad=True), tn.ones(1, 2)
    with tn.autocast("cpu"):
        assert (x @ weight).tolist() == [[2, 2]]
        weight.detach().numpy()[:] *= 2
        assert (x @ weight).tolist() == [[4, 4]]
