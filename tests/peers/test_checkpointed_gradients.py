"""Checkpointed gradients beside PyTorch's."""

import pytest
import torch
import torch.utils.checkpoint

import tenuto as tn


def test_first_and_second_derivatives():
    torch.manual_seed(0)
    values = [torch.randn(5, 5, dtype=torch.float64).tolist() for _ in range(3)]

    def derivatives(library):
        x, *weights = (library.tensor(each, dtype=library.float64, requires_grad=True) for each in values)
        y = x
        for weight in weights:
            y = library.utils.checkpoint.checkpoint(lambda h, w=weight: (h @ w).tanh() * h, y, use_reentrant=False)
        (first,) = library.autograd.grad(y.sum(), x, create_graph=True)
        first.square().sum().backward()
        return [value for each in (first, x.grad, *(w.grad for w in weights)) for value in each.reshape(-1).tolist()]

    assert derivatives(tn) == pytest.approx(derivatives(torch), rel=1e-10)
