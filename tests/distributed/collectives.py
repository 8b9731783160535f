"""What each rank of a job runs, for test_ranks.py. It holds for any number of ranks."""

import weakref

import numpy as np
import pytest

import tenuto as tn
from tenuto import mpi, nn

RANK, SIZE = mpi.rank(), mpi.size()
LAST = SIZE - 1


def check_values():
    for dtype in ["bool", "int8", "uint16", "int64", "uint64", "float16", "float32", "float64", "complex64"]:
        for shape in [(), (0, 2), (3, 2)]:
            every = np.stack([(np.arange(np.prod(shape)).reshape(shape) + rank) % 3 for rank in range(SIZE)])
            every = (every * (1 + 2j) if dtype == "complex64" else every).astype(dtype)
            own = tn.tensor(np.array(every[RANK].T, order="C")).T
            np.testing.assert_array_equal(mpi.all_gather(own), every, strict=True)
            np.testing.assert_array_equal(mpi.broadcast(own, LAST), every[LAST], strict=True)
            for name in ["sum", "mean", "prod", *["max", "min"] * (dtype != "complex64")]:
                np.testing.assert_allclose(mpi.all_reduce(own, name), getattr(every, name)(0), rtol=1e-3)
    assert mpi.all_reduce(2**60 // SIZE + 1) == (2**60 // SIZE + 1) * SIZE
    assert tn.isnan(mpi.all_reduce(tn.nan if RANK == LAST else 1.0, "max"))
    assert not mpi.all_reduce(tn.ones(2).requires_grad_()).requires_grad


def check_parameters():
    # The large one needs a bucket of its own.
    kinds = [((2, 3), "float32"), ((), "float32"), ((5_000_000,), "float32"), ((0,), "float64"), ((4,), "bfloat16")]
    parameters = [tn.full(shape, RANK + i, dtype=dtype).requires_grad_() for i, (shape, dtype) in enumerate(kinds)]
    rare, unused = tn.ones(2).requires_grad_(), tn.ones(2).requires_grad_()
    mpi.broadcast_parameters(parameters, LAST)
    assert all(tn.all(each == LAST + i) for i, each in enumerate(parameters))

    (sum(each.sum() for each in parameters) * (2 * RANK + 1)).backward()
    if RANK == LAST:
        (rare.sum() * SIZE).backward()
    mpi.average_gradients([*parameters, unused, rare])
    assert all(tn.all(each.grad == SIZE) and each.grad.dtype == each.dtype for each in parameters)
    assert (rare.grad.tolist(), unused.grad) == ([1, 1], None)


def check_callbacks():
    """The gradient that is replaced lies in an array, whose end runs Python that asks for the job."""
    parameter, array, seen = tn.ones(2).requires_grad_(), np.ones(2, "float32"), []
    weakref.finalize(array, lambda: seen.append(mpi.size()))
    parameter.grad = tn.from_numpy(array)
    del array
    mpi.average_gradients([parameter])
    assert seen == [SIZE]


def check_models_that_differ():
    weight, bias = tn.randn((4, 3)).requires_grad_(), tn.zeros(3, dtype="float16").requires_grad_()
    (weight.sum() * RANK).backward()
    for _ in range(2):
        with pytest.raises(ValueError, match="call broadcast_parameters"):
            mpi.average_gradients([bias, weight])
    assert tn.all(weight.grad == RANK)
    mpi.broadcast_parameters([weight])
    mpi.average_gradients([bias, weight])
    assert tn.all(weight.grad == LAST / 2)

    # A list that is new to one rank alone, and differs in its last element.
    other = tn.tensor([0, 0, RANK == LAST], dtype="float16").requires_grad_()
    with pytest.raises(ValueError, match="call broadcast_parameters"):
        mpi.average_gradients([other if RANK == LAST else bias, weight])


def check_batches():
    """No rank has been seeded."""
    numbers = [tn.arange(8 * SIZE)]
    shares = nn.Batches(numbers, 2 * SIZE, rank=RANK, ranks=SIZE)
    for (share,), (whole,) in zip(shares, nn.Batches(numbers, 2 * SIZE), strict=True):
        assert mpi.all_gather(share).T.flatten().tolist() == whole.tolist()


def check_graphs():
    @tn.compile
    def exchange(x):
        mpi.broadcast_parameters([kept], LAST)
        return mpi.all_reduce(x, "mean"), mpi.all_reduce(x, "max"), mpi.all_gather(x)[:, 0], mpi.broadcast(x + 1, LAST)

    kept = tn.zeros(2)
    for step in range(3):
        kept[:] = RANK + step
        results = [each.tolist() for each in exchange(tn.full(1, float(RANK * step)))]
        assert results == [[LAST * step / 2], [LAST * step], [r * step for r in range(SIZE)], [LAST * step + 1]]
        assert kept.tolist() == [LAST + step] * 2
    with pytest.raises(tn.Error, match="a graph cannot hold it"):
        tn.compile(lambda x: (mpi.barrier(), x)[1])(tn.ones(2))


def check_mistakes():
    """Each is an error on every rank, after which the job goes on."""
    odd = RANK == 1
    with pytest.raises(
        ValueError, match=r"rank 0 has a sum of float32\[2, 3\], and rank 1 has a sum of float32\[3, 2\]"
    ):
        mpi.all_reduce(tn.ones((3, 2) if odd else (2, 3)))
    with pytest.raises(ValueError, match="rank 1 has a barrier"):
        mpi.barrier() if odd else mpi.all_gather(1)
    with pytest.raises(ValueError, match=r"from rank 0, and rank 1 has .* from rank 1"):
        mpi.broadcast(1.0, int(odd))
    with pytest.raises(IndexError, match="the root 9 is not among"):
        mpi.broadcast(1.0, 9 if odd else 0)
    with pytest.raises(ValueError, match="median"):
        mpi.all_reduce(1.0, "median" if odd else "sum")
    kept = tn.full(2, RANK)
    with pytest.raises(ValueError, match="ranks 0 and 1 disagree on a shape or a dtype in 2 parameters"):
        mpi.broadcast_parameters([kept, tn.ones(3 + odd)])
    assert kept.tolist() == [RANK] * 2
    with pytest.raises(ValueError, match="disagree on a shape or a dtype in the gradients of 1 parameters"):
        mpi.average_gradients([tn.ones(3, dtype="float64" if odd else "float32")])


check_values()
check_parameters()
check_batches()
if SIZE > 1:
    check_models_that_differ()
    check_callbacks()
    check_mistakes()
check_graphs()
mpi.barrier()
if RANK == 0:
    print("checked", SIZE)
