"""The stored form of a tensor. Pickles name `restore` and hold its arguments, so both have to stay readable for good.

Version 1 is (1, checksum, dtype name, shape, device name, requires_grad, name or None, data). The data is the elements
in row-major order, little-endian. The checksum is the CRC-32 of the five fields before it, as text, and then of it.
A quantized tensor's data is its blocks. If they lie along another axis than the last, it is stored with that axis moved
to the end, and its dtype name is like "q4_k@0". A module's parameter names `restore_parameter` instead.
"""

from __future__ import annotations

from . import _native as native
from ._errors import ArgumentError
from ._parameters import as_parameter, is_parameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, SupportsIndex

    from ._tensor import Tensor

VERSION = 1


def _checksum(dtype: str, shape: tuple[int, ...], device: str, requires_grad: bool, name: str | None, data: Any) -> int:
    from binascii import crc32

    fields = [dtype, ",".join(map(str, shape)), device, str(int(requires_grad)), name or ""]
    return crc32(data, crc32(" ".join(fields).encode()))


def reduce(x: Tensor, protocol: SupportsIndex, /) -> tuple[Any, ...]:
    """For pickle: the values, dtype, device, name and requires_grad, but neither history nor gradient."""
    dtype, rows, axis = x.dtype.name, x, x.block_axis
    if axis is not None and axis != x.ndim - 1:
        dtype, rows = f"{dtype}@{axis}", x.moveaxis(axis, -1)
    data: Any = bytearray(x.nbytes)
    native.tensor_read(rows, data)
    fields = (dtype, rows.shape, str(x.device), x.requires_grad, x.name)
    checksum = _checksum(*fields, data)
    if int(protocol) >= 5:
        from pickle import PickleBuffer

        data = PickleBuffer(data)
    return restore_parameter if is_parameter(x) else restore, (VERSION, checksum, *fields, data)


def restore(version: int = 0, *stored: Any) -> Tensor:
    """The tensor that was pickled."""
    if version != VERSION:
        raise ArgumentError(f"unpickle: the tensor is stored in version {version!r}, and this library reads {VERSION}")
    try:
        checksum, dtype, shape, device, requires_grad, name, data = stored
        is_sound = checksum == _checksum(*stored[1:])
    except (BufferError, TypeError, ValueError, OverflowError):
        is_sound = False
    if not is_sound:
        raise ArgumentError("unpickle: the stored tensor is damaged")
    dtype, _, axis = dtype.partition("@")
    x: Tensor = native.tensor_from_buffer(dtype, data, shape, dtype, device)
    if axis:
        x = x.moveaxis(-1, int(axis))
    x.name = name
    return x.requires_grad_(requires_grad)


def restore_parameter(*stored: Any) -> Tensor:
    """The parameter that was pickled."""
    return as_parameter(restore(*stored))


def duplicate(x: Tensor, memo: object = None, /) -> Tensor:
    """For copy and deepcopy: a tensor with its own memory, the same name, requires_grad and grad, and no history."""
    new = (x.detach().copy() if x.block_axis is None else x.astype(x.dtype)).requires_grad_(x.requires_grad)
    new.name = x.name
    if (grad := x.grad) is not None:
        new.grad = grad.detach().copy()
    return as_parameter(new) if is_parameter(x) else new
