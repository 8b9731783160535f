"""Jacobians, Hessians, products with tangents and hooks, beside PyTorch's."""

import pytest
import torch

import tenuto as tn


def flat(value):
    return [x for each in value for x in flat(each)] if isinstance(value, tuple) else value.reshape(-1).tolist()


def shapes(value):
    return [shapes(each) for each in value] if isinstance(value, tuple) else tuple(value.shape)


def network(x, w):
    return (x @ w).softmax(-1) * x[:, :2].tanh(), (x * x).sum()


def hooked(library, x, w, _):
    y = x.requires_grad_() @ w
    part = y[1]
    part.retain_grad()
    part.register_hook(lambda grad: grad * 3)
    y.register_hook(library.tanh)
    (part[1:].exp().sum() + y.square().sum()).backward()
    return x.grad, part.grad


@pytest.mark.parametrize(
    "find",
    [
        lambda library, x, w, v: library.autograd.functional.jacobian(network, (x, w)),
        lambda library, x, w, v: library.autograd.functional.hessian(lambda *a: network(*a)[0].square().sum(), (x, w)),
        lambda library, x, w, v: library.autograd.functional.jvp(network, (x, w), (v, w)),
        hooked,
    ],
)
def test_results_agree(find):
    torch.manual_seed(0)
    values = [torch.randn(shape, dtype=torch.float64).tolist() for shape in ((2, 3), (3, 2), (2, 3))]
    ours, theirs = (find(each, *(each.tensor(v, dtype=each.float64) for v in values)) for each in (tn, torch))
    assert shapes(ours) == shapes(theirs)
    assert flat(ours) == pytest.approx(flat(theirs), rel=1e-10, abs=1e-14)
