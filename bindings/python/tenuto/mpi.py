"""Processes that mpirun started together. Without it there is one rank, and each function does what it should for one.

Every rank has to make the same calls in the same order. Nothing here is recorded for gradients.
"""

from collections.abc import Iterable
from typing import Literal

from . import _native as native
from ._tensor import Tensor
from .optim import Optimizer

__all__ = [
    "all_gather",
    "all_reduce",
    "average_gradients",
    "backward",
    "barrier",
    "broadcast",
    "broadcast_parameters",
    "rank",
    "shard_optimizer",
    "size",
]
__dir__ = __all__.copy


def rank() -> int:
    """This process's number, from 0."""
    return native.tensor_mpi_rank()


def size() -> int:
    """How many ranks there are."""
    return native.tensor_mpi_size()


def barrier() -> None:
    """Waits until every rank has called it."""
    native.tensor_mpi_barrier()


def broadcast(x: Tensor | float, root: int = 0) -> Tensor:
    """A copy of the root's x. The other ranks' x only gives the shape, dtype and device."""
    return native.tensor_mpi_broadcast(x, root)


def all_reduce(x: Tensor | float, reduction: Literal["sum", "mean", "prod", "max", "min"] = "sum") -> Tensor:
    """Each element's sum, or other reduction, over the ranks."""
    return native.tensor_mpi_all_reduce(x, reduction)


def all_gather(x: Tensor | float) -> Tensor:
    """Every rank's x, stacked along a new first axis."""
    return native.tensor_mpi_all_gather(x)


def broadcast_parameters(parameters: Iterable[Tensor], root: int = 0) -> None:
    """Overwrites each tensor with the root's."""
    native.tensor_mpi_broadcast_parameters(list(parameters), root)


def average_gradients(parameters: Iterable[Tensor]) -> None:
    """Replaces each parameter's gradient with its mean over the ranks."""
    native.tensor_mpi_average_gradients(list(parameters))


def backward(loss: Tensor, parameters: Iterable[Tensor]) -> None:
    """As loss.backward() and then average_gradients, but the gradients travel while the pass still runs."""
    native.tensor_mpi_backward(loss, list(parameters))


def shard_optimizer(optimizer: Optimizer) -> None:
    """Has each rank keep the state of only its share of the parameters. Every rank then has to save each checkpoint."""
    native.tensor_mpi_shard_optimizer(optimizer._handle.capsule)
