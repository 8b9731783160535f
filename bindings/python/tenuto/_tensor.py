"""The tensor class. Its operators come from the extension, and a method for each operation from the table."""

from __future__ import annotations

import sys

from . import _dlpack, _numpy, _pickling, _signatures
from . import _native as native
from ._devices import Device, named_device
from ._dtypes import BY_CONSTANT, DType
from ._errors import ArgumentError, DTypeError, ShapeError
from ._pytorch import Count
from ._recording import pass_flags
from ._shorthands import Shorthands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, Self

    from ._typing import DTypeLike, Operand

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def _read_only(new: Tensor) -> Tensor:
    native.tensor_set_read_only(new)
    return new


class GradientHook:
    """What Tensor.register_hook returns. As a context manager, it removes the hook at the end."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def remove(self) -> None:
        """Takes the hook off its tensor."""
        native.tensor_hook_remove(self._capsule)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Tensor(Shorthands):
    """A strided view of elements, through which gradients can flow. Make one with tenuto.tensor."""

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return BY_CONSTANT[native.tensor_dtype(self)]

    @property
    def device(self) -> Device:
        """Where the elements are: "cpu" or "cuda:N"."""
        return named_device(native.tensor_device(self))

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> Count:
        """The number of elements. Called as in PyTorch, it gives the shape, or the size of one axis."""
        count = Count(native.tensor_count(self))
        count._shape = self.shape
        return count

    @property
    def itemsize(self) -> int:
        """The bytes of one element, or of one block of a quantized tensor."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes that the elements would take side by side."""
        return self.size // self.dtype.block_length * self.itemsize

    @property
    def block_axis(self) -> int | None:
        """The axis along which the blocks of a quantized tensor lie, or None for any other tensor."""
        return native.tensor_block_axis(self) if self.dtype.block_length > 1 else None

    @property
    def name(self) -> str | None:
        """What messages and printing call this tensor."""
        return native.tensor_name(self) or None

    @name.setter
    def name(self, name: str | None) -> None:
        native.tensor_set_name(self, name)

    @property
    def T(self) -> Tensor:  # noqa: N802
        """A view with all axes reversed."""
        return self.permute_dims()

    @property
    def mT(self) -> Tensor:  # noqa: N802
        """A view with the last two axes swapped."""
        return self.transpose()

    @property
    def real(self) -> Tensor:
        """A copy of the real parts. It is read-only, since a write to it would not reach this tensor."""
        return _read_only(native.tensor_real(self))

    @property
    def imag(self) -> Tensor:
        """A read-only copy of the imaginary parts."""
        return _read_only(native.tensor_imag(self))

    astype = _signatures.astype
    expand = _signatures.expand
    reshape = _signatures.reshape
    tensordot = _signatures.tensordot
    to_device = _signatures.to_device

    def is_contiguous(self) -> bool:
        """Whether the elements are adjacent in row-major order."""
        return bool(native.tensor_is_contiguous(self))

    def to(
        self,
        *targets: Tensor | DTypeLike,
        dtype: DTypeLike = None,
        device: str | None = None,
        non_blocking: bool = False,
        copy: bool = False,
    ) -> Tensor:
        """This tensor on a device, in a dtype, or with both of another tensor. Only a change, or copy, copies it.

        non_blocking changes nothing: a move waits only where it has to.
        """
        dtype, device = dtype_and_device(targets, dtype, device)
        return self.astype(self.dtype if dtype is None else dtype, copy=copy, device=device)

    def copy_(self, source: Operand) -> Self:
        """Overwrites the elements with those of source, which is broadcast. A tensor or an array is cast."""
        if isinstance(source, list | tuple):
            return self.fill_(source)
        native.tensor_copy_into(self, source)
        return self

    def fill_(self, value: Operand) -> Self:
        """Assigns the value to every element."""
        self[...] = value
        return self

    # Gradients

    @property
    def requires_grad(self) -> bool:
        """Whether gradients flow to this tensor or through it."""
        return bool(native.tensor_requires_grad(self))

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        native.tensor_set_requires_grad(self, requires_grad)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Makes this tensor a leaf, in which backward() collects a gradient."""
        native.tensor_set_requires_grad(self, requires_grad)
        return self

    @property
    def is_leaf(self) -> bool:
        """Whether it has no history, so that backward() collects its gradient if it requires one."""
        return bool(native.tensor_is_leaf(self))

    @property
    def grad(self) -> Tensor | None:
        """The gradient that this leaf has collected. Set it to None to start again."""
        return native.tensor_grad(self)

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        native.tensor_set_grad(self, grad)

    def backward(
        self, gradient: Tensor | None = None, retain_graph: bool | None = None, create_graph: bool = False
    ) -> None:
        """Adds to the grad of each leaf that this tensor depends on.

        gradient is this tensor's own, which only a single real number can do without. retain_graph keeps the saved
        values for another pass, and create_graph records the pass, for higher derivatives.
        """
        native.tape_backward_with(self, gradient, pass_flags(retain_graph, create_graph))

    def retain_grad(self) -> None:
        """Has backward() collect this tensor's grad although it is no leaf."""
        native.tensor_retain_grad(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> GradientHook:
        """Has each pass call hook(grad) once it has this tensor's gradient. A tensor that it returns takes its place.

        The hook stays until it is removed or the tensor has gone, so remove one that holds the tensor itself.
        """
        return GradientHook(native.register_hook(self, lambda _saved, grads, _needed: (hook(*grads),)))

    def detach(self) -> Tensor:
        """A tensor of the same memory, through which no gradient flows."""
        return native.tensor_detach(self)

    # Values

    def item(self) -> Any:
        """The only element, as a Python number."""
        if native.tensor_count(self) != 1:
            raise ShapeError(f"item: {list(self.shape)} has {self.size} elements, not one")
        return (self.view(()) if self.shape else self).tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.shape or type(value := self.item()) is not int:
            raise DTypeError(f"index: {list(self.shape)} of {self.dtype} is no single integer")
        return value

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)

    def __len__(self) -> int:
        if not self.shape:
            raise DTypeError("len: a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[position] for position in range(len(self)))

    def __reversed__(self) -> Iterator[Tensor]:
        return (self[position] for position in reversed(range(len(self))))

    def __contains__(self, value: Operand) -> bool:
        return bool(self.equal(value).any())

    def __divmod__(self, other: Operand) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple[Tensor, Tensor]:
        return other // self, other % self

    # Exchange

    to_numpy = numpy = _numpy.to_numpy
    __array__ = _numpy.to_array
    __array_ufunc__ = _numpy.apply_ufunc
    __array_function__ = _numpy.apply_function

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version not in (None, *API_VERSIONS):
            raise ArgumentError(f"array_namespace: the version {api_version!r} is none of {', '.join(API_VERSIONS)}")
        return sys.modules["tenuto"]

    def __dlpack_device__(self) -> tuple[int, int]:
        return native.device_to_dlpack(self.device)

    __dlpack__ = _dlpack.to_dlpack
    __reduce_ex__ = _pickling.reduce
    __copy__ = __deepcopy__ = _pickling.duplicate


# The methods move to the extension's own class: a subclass's objects cost more to make and free.
if not TYPE_CHECKING:
    for _class in reversed(Tensor.__mro__[:-1]):
        for _name, _member in vars(_class).items():
            if _name not in ("__dict__", "__module__", "__weakref__"):
                setattr(native.Tensor, _name, _member)
    Tensor = native.Tensor


def dtype_and_device(
    targets: tuple[Tensor | DTypeLike, ...], dtype: DTypeLike, device: str | None
) -> tuple[DTypeLike, str | None]:
    """What the arguments of a method `to` ask for."""
    for target in targets:
        if isinstance(target, Tensor):
            dtype, device = target.dtype, target.device
        elif isinstance(target, str) and native.tensor_is_device_name(target):
            device = target
        elif target is not None:
            dtype = target
    return dtype, device
