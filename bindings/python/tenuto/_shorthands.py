"""PyTorch's methods that only spell another call more briefly."""

from __future__ import annotations

import builtins
from _weakref import ref

from . import _dtypes, _signatures
from ._errors import ArgumentError, ShapeError
from ._operations import Methods, empty, full, ones, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ._tensor import Tensor
    from ._typing import DTypeLike, Operand

# By their ids, what x.data has given, and the hash of x.
_data: dict[int, tuple[int, object]] = {}


def _conversion(dtype: _dtypes.DType) -> Callable[[Any], Tensor]:
    def convert(self: Tensor) -> Tensor:
        return self.astype(dtype, copy=False)

    convert.__doc__ = f"This tensor in {dtype}. It is copied only if it has another dtype."
    return convert


def _maker(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def new(self: Tensor, *size: Any, dtype: DTypeLike = None, device: str | None = None, **more: Any) -> Tensor:
        size = (more.pop("size"), *size) if "size" in more else size
        return make(*size, dtype=self.dtype if dtype is None else dtype, device=device or self.device, **more)

    new.__doc__ = f"{make.__name__}, by default with the dtype and the device of this tensor."
    return new


def _tensor(data: Any, **options: Any) -> Tensor:
    from ._creation import tensor

    return tensor(data, **options)


_tensor.__name__ = "tensor"


class Shorthands(Methods):
    bool = _conversion(_dtypes.bool)
    int = _conversion(_dtypes.int32)
    long = _conversion(_dtypes.int64)
    half = _conversion(_dtypes.float16)
    bfloat16 = _conversion(_dtypes.bfloat16)
    float = _conversion(_dtypes.float32)
    double = _conversion(_dtypes.float64)
    amax, amin = _signatures.amax, _signatures.amin
    numel = _signatures.numel
    take_along_dim = _signatures.take_along_dim

    new_empty, new_full, new_ones = _maker(empty), _maker(full), _maker(ones)
    new_tensor, new_zeros = _maker(_tensor), _maker(zeros)

    @property
    def data(self: Any) -> Tensor:
        """detach(). `x.data += y` writes to x, but other memory cannot be put in its place."""
        view, forget = self.detach(), _data.pop
        key = id(view)
        _data[key] = hash(self), ref(view, lambda _: forget(key, None))
        return view

    @data.setter
    def data(self, value: Tensor) -> None:
        if _data.get(id(value), [None])[0] != hash(self):
            raise ArgumentError("data: a tensor keeps its memory; write x.data.copy_(value), or make a new Parameter")

    @property
    def is_cuda(self: Any) -> builtins.bool:
        """Whether it is on a GPU."""
        return self.device != "cpu"

    def t(self: Any) -> Tensor:
        """T, for up to two axes."""
        if len(self.shape) > 2:
            raise ShapeError(f"t: {list(self.shape)} has more than two axes; write transpose(a, b) or mT")
        return self.T

    def narrow(self: Any, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """A view of `length` positions along an axis."""
        size = self.size(dim)
        first = start + size if start < 0 else start
        if not 0 <= first <= first + length <= size:
            raise ShapeError(f"narrow: {length} positions from {start} do not fit axis {dim} of {list(self.shape)}")
        return self.slice(dim, first, first + length)

    def type(self: Any, dtype: DTypeLike) -> Tensor:
        """This tensor in a dtype."""
        return self.astype(dtype, copy=False)

    def type_as(self: Any, other: Tensor) -> Tensor:
        """This tensor with the dtype and the device of another."""
        return self.to(other)

    def reshape_as(self: Any, other: Tensor) -> Tensor:
        """reshape, with the shape of another tensor."""
        return self.reshape(other.shape)

    def cpu(self: Any) -> Tensor:
        """This tensor on the CPU."""
        return self.to_device("cpu")

    def cuda(self: Any, ordinal: builtins.int = 0) -> Tensor:
        """This tensor on a GPU."""
        return self.to_device(f"cuda:{ordinal}")

    def dim(self) -> builtins.int:
        """The number of axes."""
        return len(self.shape)

    def expand_as(self, other: Tensor) -> Tensor:
        """broadcast_to, with the shape of another tensor."""
        return self.broadcast_to(other.shape)

    def view_as(self, other: Tensor) -> Tensor:
        """view, with the shape of another tensor."""
        return self.view(other.shape)

    def index_select(self, dim: builtins.int, index: Operand) -> Tensor:
        """take, with the axis first."""
        return self.take(index, dim)

    def zero_(self: Any) -> Tensor:
        """Sets every element to 0."""
        return self.copy_(False)

    def clip_(self: Any, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """clip, in place."""
        return self.fill_((self.copy() if self.requires_grad else self).clip(min, max))

    clamp_ = clip_
