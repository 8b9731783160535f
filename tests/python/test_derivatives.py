import gc
import weakref

import pytest

import tenuto as tn
from tenuto.autograd.functional import hessian, jacobian, jvp
from tenuto.utils.checkpoint import checkpoint


def leaf(*values):
    return tn.tensor([float(each) for each in values], requires_grad=True)


def test_jacobians_of_several_inputs_and_outputs():
    x = tn.tensor([2.0, 3.0])
    blocks = jacobian(lambda a, b: (a * b, a.sum(), tn.ones(1)), (x, x))
    assert [[each.tolist() for each in row] for row in blocks] == [
        [[[2, 0], [0, 3]]] * 2,
        [[1, 1], [0, 0]],
        [[[0, 0]]] * 2,
    ]
    assert jacobian(lambda a: a[:0], x).shape == (0, 2)
    assert not blocks[0][0].requires_grad


def test_results_can_be_differentiated_even_from_no_grad():
    x = leaf(2)
    with tn.no_grad():
        results = [
            jacobian(lambda a: a**3, x, create_graph=True),
            hessian(lambda a: a**3, x, create_graph=True),
            jvp(lambda a: a**3, x, create_graph=True)[1],
        ]
        assert not tn.is_grad_enabled()
    assert [(each.item(), tn.grad(each.sum(), x)[0].item()) for each in results] == [(12, 12), (12, 6), (12, 12)]
    assert x.grad is None


def test_hessian_blocks_and_what_is_linear():
    blocks = hessian(lambda a, b: (a * a * b).sum() + b.sum(), (tn.tensor([1.0, 2.0]), tn.tensor(3.0)))
    assert [[each.tolist() for each in row] for row in blocks] == [[[[6, 0], [0, 6]], [2, 4]], [[2, 4], 0]]
    assert hessian(tn.sum, tn.ones(2)).tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: jacobian(lambda a, b: a, (x, x), strict=True), tn.TapeError, "jacobian: input 1"),
        (lambda x: jacobian(lambda a: tn.ones(1), x, strict=True), tn.TapeError, "depends on no input"),
        (lambda x: jacobian(lambda a: a * 1j, x), tn.DTypeError, "a tensor of reals, not complex64"),
        (lambda x: jacobian(lambda a: [a], x), tn.DTypeError, "not list"),
        (lambda x: jacobian(lambda a: a[0].broadcast_to((1 << 40,)), x), tn.ShapeError, "too many elements"),
        (lambda x: hessian(tn.exp, x), tn.ShapeError, r"hessian: the output \[2\] is not one number"),
        (lambda x: jvp(tn.exp, x), tn.ArgumentError, "v can be left out only"),
        (lambda x: jvp(tn.exp, x, tn.ones(3)), tn.ShapeError, r"input 0 is \[2\], but its tangent is \[3\]"),
        (lambda x: jvp(tn.exp, x, (x, x)), tn.ArgumentError, "1 inputs have 2 tangents"),
        (lambda x: x.register_hook(print), tn.TapeError, "register_hook: .* does not require a gradient"),
        (lambda x: x.retain_grad(), tn.TapeError, "retain_grad: .* does not require a gradient"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(tn.ones(2))


def test_hooks_run_in_order_on_the_whole_gradient_until_removed():
    x, seen = leaf(1, 2), []
    x.register_hook(lambda grad: grad + 1)
    with x.register_hook(lambda grad: grad.mul_(10)):
        x.register_hook(lambda grad: seen.append(grad.tolist()))
        upstream = tn.ones(2)
        (x + x).backward(upstream)
    assert tn.grad(x.sum(), x)[0].tolist() == [2, 2]
    assert (seen, x.grad.tolist(), upstream.tolist()) == ([[30, 30], [2, 2]], [30, 30], [1, 1])


@pytest.mark.parametrize(
    "middle",
    [
        lambda x: x * 1,
        lambda x: x[:],
        lambda x: x[None][0],
        lambda x: tn.compile(lambda a: (a * 1, a * 2))(x)[0],
        lambda x: (x * 0).add_(x),
    ],
)
def test_any_kind_of_tensor_has_hooks_and_keeps_its_gradient(middle):
    x = leaf(1, 2)
    y = middle(x)
    y.retain_grad()
    y.register_hook(lambda grad: grad * 2)
    loss = y.sum() + y[1] + x[0]
    loss.backward(retain_graph=True)
    assert (y.grad.tolist(), x.grad.tolist()) == ([2, 4], [3, 4])
    loss.backward()
    assert y.grad.tolist() == [4, 8]
    y.grad = None
    assert y.grad is None


def test_after_a_write_a_hook_stays_with_the_old_values_and_the_kept_gradient_is_the_new_ones():
    y, seen = leaf(1) * 1, []
    y.retain_grad()
    y.register_hook(lambda grad: seen.append(grad.item()))
    y.mul_(5).sum().backward()
    assert (seen, y.grad.item()) == ([5], 1)


@pytest.mark.parametrize(
    ("hook", "error", "message"),
    [
        (lambda grad: grad[:1], tn.ShapeError, r"a hook: the gradient is \[2\], but it gave \[1\]"),
        (lambda grad: grad.double(), tn.DTypeError, "is float32, but it gave float64"),
        (lambda grad: {}["key"], KeyError, "key"),
    ],
)
def test_a_hook_that_fails_changes_no_gradient(hook, error, message):
    x = leaf(1, 2)
    y = x * 2
    y.retain_grad()
    x.register_hook(hook)
    with pytest.raises(error, match=message):
        y.sum().backward()
    assert (x.grad, y.grad) == (None, None)


def test_a_hook_is_freed_with_its_tensor_even_after_a_recorded_pass():
    def hook(grad):
        return grad * 2

    x, watched = leaf(3), weakref.ref(hook)
    y = x * x
    y.retain_grad()
    y.register_hook(hook)
    (y * y).backward(create_graph=True)
    assert tn.grad(y.grad, x, retain_graph=True)[0].item() == 48  # the hook doubles this pass too
    x.grad = None
    del y, hook
    gc.collect()
    assert watched() is None


def test_hooks_in_compiled_and_checkpointed_functions():
    def function(a):
        y = a * a
        y.register_hook(lambda grad: grad * 10)
        return y.sum()

    for call in (function, tn.compile(function), lambda a: checkpoint(function, a)):
        x = leaf(2)
        x.register_hook(lambda grad: grad + 1)
        call(x).backward()
        assert x.grad.item() == 41

    step = tn.compile(lambda: (x * x).sum().backward())
    with pytest.raises(tn.GraphError, match="cannot run the hooks"):
        step()
    with pytest.raises(tn.GraphError, match="cannot keep the gradient"):
        tn.compile(lambda a: (a * a).retain_grad())(x)
    with pytest.raises(tn.GraphError, match="cannot give a hook"):
        tn.compile(lambda a: a.register_hook(print))(x)
