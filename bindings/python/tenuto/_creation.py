"""Tensors from Python's data."""

from __future__ import annotations

from . import _native as native
from ._errors import ArgumentError, DTypeError
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._typing import Array, DTypeLike


def from_numpy(array: Array, device: str | None = None) -> Tensor:
    """A tensor of an array's elements. On the CPU the two share memory, and a read-only array stays read-only."""
    shared: Tensor = native.from_buffer(array)
    return shared if device is None else shared.to_device(device)


def _shared(data: Any) -> Tensor | None:
    """A tensor of the data's own memory, if it has any."""
    if isinstance(data, Tensor):
        return data
    if isinstance(data, list | tuple | range | int | float | complex | str):
        return None
    try:
        return from_numpy(data)
    except (ArgumentError, DTypeError):
        if getattr(getattr(data, "dtype", None), "kind", None) not in tuple("biufc"):
            return None
        # An array in the other byte order, or one that is not aligned.
        return from_numpy(data.astype(data.dtype.newbyteorder("=")))


def tensor(data: Any, dtype: DTypeLike = None, device: str | None = None, requires_grad: bool = False) -> Tensor:
    """A new tensor of a number, nested lists, an array or a tensor.

    An array or tensor keeps its dtype. Numbers give bool, int64, float32 or complex64.
    """
    if (shared := _shared(data)) is None:
        new: Tensor = native.from_lists(data, dtype, device)
    else:
        new = shared.detach().astype(shared.dtype if dtype is None else dtype).to_device(device or shared.device)
    return new.requires_grad_() if requires_grad else new


def asarray(data: Any, dtype: DTypeLike = None, device: str | None = None) -> Tensor:
    """Like tensor, but it shares an array's or tensor's memory where the dtype and device allow."""
    if (shared := _shared(data)) is None:
        return tensor(data, dtype, device)
    shared = shared if dtype is None else shared.to(dtype)
    return shared if device is None else shared.to_device(device)
