"""What each rank runs to test mpi.backward: overlap.py DEVICE..., with a device for each rank in turn."""

import sys

import numpy as np
import pytest

import tenuto as tn
from tenuto import mpi, nn

RANK, SIZE = mpi.rank(), mpi.size()
DEVICE = sys.argv[1:][RANK % len(sys.argv[1:])]


def leaf(shape, value, dtype="float32"):
    return tn.full(shape, value, dtype=dtype, device=DEVICE).requires_grad_()


def values(x):
    return x.detach().to("cpu").astype("float32").to_numpy()


def check_collectives():
    own = tn.full(3, float(RANK), device=DEVICE)
    assert mpi.all_gather(own).tolist() == [[rank] * 3 for rank in range(SIZE)]
    assert mpi.broadcast(own, 1).tolist() == [1] * 3
    assert mpi.all_reduce(own).tolist() == [sum(range(SIZE))] * 3


def check_gradients():
    """The large ones have buckets of their own, and the list is not in the order of use."""
    first, last, half = leaf(70_000, 1), leaf((70_000, 1), 2), leaf(3, 1, "bfloat16")
    rare, unused, frozen, unlisted = leaf(2, 1), leaf(2, 1), leaf(2, 1), leaf(2, 1)
    mean = (SIZE + 1) / 2
    (first.sum() * (RANK + 1)).backward()
    loss = ((first * last.T).sum() + half.sum() + frozen.sum() + unlisted.sum()) * (RANK + 1)
    frozen.requires_grad_(False)
    mpi.backward(loss + rare.sum() * SIZE if RANK == 1 else loss, [last, unused, half, rare, frozen, first])
    for parameter, expected in [(first, 3 * mean), (last, mean), (half, mean), (rare, 1), (unlisted, RANK + 1)]:
        assert (parameter.grad.dtype, parameter.grad.device) == (parameter.dtype, parameter.device)
        np.testing.assert_allclose(values(parameter.grad), expected, rtol=1e-6)
    assert (unused.grad, frozen.grad) == (None, None)


def check_failures():
    """The last bucket has left when the hook runs. Each is an error on every rank, after which the job goes on."""
    parameters = [leaf(70_000, 1) for _ in range(3)]

    def fail(_):
        raise KeyError("mine")

    def meddle(_):
        parameters[2].grad = tn.ones_like(parameters[2])

    for hook, message in [(fail, "mine"), (lambda _: mpi.barrier(), "are averaging"), (meddle, "changed during")]:
        hidden = parameters[0] * parameters[1]
        if RANK == 1:
            hidden.register_hook(hook)
        with pytest.raises((tn.Error, KeyError), match=f"{message}|rank 1 failed: a hook"):
            mpi.backward((hidden * parameters[2]).sum(), parameters)
    with pytest.raises(tn.Error, match="no history"):
        mpi.backward(parameters[0].sum() if RANK else tn.ones(()), parameters)


def network():
    tn.manual_seed(1)
    return nn.Sequential(nn.Embedding(9, 260), nn.Linear(260, 260), nn.Tanh(), nn.Linear(260, 2)).to(DEVICE)


def trainer(model, backward):
    optimizer = tn.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

    def step(x, scale):
        optimizer.zero_grad()
        backward(model(x).square().sum() * scale, model.parameters())
        optimizer.step()

    return step


def check_compiled_steps():
    """One rank's share changes its length, so that it alone builds a second graph."""
    alone, together = network(), network()
    whole_step = trainer(alone, lambda loss, _: loss.backward())
    shared_step = tn.compile(trainer(together, mpi.backward))
    for count in (2 * SIZE, 2 * SIZE, 2 * SIZE + 1):
        batch = tn.arange(count, device=DEVICE) % 9
        whole_step(batch, 0.01)
        shared_step(batch[RANK::SIZE], 0.01 * SIZE)
    for ours, right in zip(together.parameters(), alone.parameters(), strict=True):
        np.testing.assert_allclose(values(ours), values(right), atol=1e-5)


def check_compiled_failures():
    weight, other = leaf(70_000, 1), leaf(70_000, 1)

    class Picky(tn.autograd.Function):
        @staticmethod
        def forward(context, x, index):
            context.save_for_backward(index)
            return x + 0

        @staticmethod
        def backward(context, grad):
            return grad * grad[context.saved_tensors[0]], None

    @tn.compile
    def step(index):
        weight.grad = other.grad = None
        mpi.backward((Picky.apply(weight, index) * other).sum(), [weight, other])

    with pytest.raises(IndexError, match="out of range"):
        step(tn.tensor([70_000 * (RANK == 1)], device=DEVICE))
    step(tn.tensor([0], device=DEVICE))
    assert values(weight.grad).min() == 1

    own = leaf(3, RANK)
    with pytest.raises(ValueError, match="call broadcast_parameters"):
        tn.compile(lambda x: mpi.backward((own * x).sum(), [own]))(tn.ones(3, device=DEVICE))
    pair = [leaf(3, 1), leaf(3, 1)]
    with pytest.raises(tn.Error, match="on some ranks and none on others"):
        tn.compile(lambda x: mpi.backward((pair[RANK == 1] * x).sum(), pair))(tn.ones(3, device=DEVICE))


check_collectives()
check_gradients()
check_failures()
check_compiled_steps()
check_compiled_failures()
mpi.barrier()
if RANK == 0:
    print("checked", SIZE)
