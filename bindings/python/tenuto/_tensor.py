"""The tensor class. Its operators come from the extension, and a method for each operation from the table."""

from __future__ import annotations

from . import _native as native
from ._dtypes import BY_CONSTANT, DType
from ._errors import DTypeError, ShapeError
from ._operations import Methods

TYPE_CHECKING = False  # importing typing takes longer than importing Tenuto
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Self

    from numpy.typing import NDArray

    from ._typing import DTypeLike, Operand


class Tensor(Methods):
    """A strided view of elements, through which gradients can flow. Make one with tenuto.tensor."""

    __array_priority__ = 1000  # so that array + tensor comes here, and keeps its gradient

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return BY_CONSTANT[native.tensor_dtype(self)]

    @property
    def device(self) -> str:
        """Where the elements are: "cpu" or "cuda:N"."""
        return str(native.device_name(native.tensor_device(self)))

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return int(native.tensor_count(self))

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

    def is_contiguous(self) -> bool:
        """Whether the elements are adjacent in row-major order."""
        return bool(native.tensor_is_contiguous(self))

    def to(self, target: DTypeLike) -> Tensor:
        """This tensor on a device or in a dtype. It is copied only if that is another."""
        if isinstance(target, str) and target.startswith(("cpu", "cuda")):
            return self.to_device(target)
        return self if str(target) == self.dtype.name else self.astype(target)

    def copy_(self, source: Operand) -> Self:
        """Overwrites the elements with those of source, which is broadcast and cast."""
        native.tensor_copy_into(self, source)
        return self

    fill_ = copy_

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
    def grad(self) -> Tensor | None:
        """The gradient that this leaf has collected. Set it to None to start again."""
        grad: Tensor | None = native.tensor_grad(self)
        return grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        native.tensor_set_grad(self, grad)

    def backward(self, gradient: Tensor | None = None, retain_graph: bool = False, create_graph: bool = False) -> None:
        """Adds to the grad of each leaf that this tensor depends on.

        gradient is this tensor's own, which only a single real number can do without. retain_graph keeps the saved
        values for another pass, and create_graph records the pass, for higher derivatives.
        """
        flags = (native.TAPE_KEEP if retain_graph else 0) | (native.TAPE_RECORD if create_graph else 0)
        native.tape_backward_with(self, gradient, flags)

    def detach(self) -> Tensor:
        """A tensor of the same memory, through which no gradient flows."""
        detached: Tensor = native.tensor_detach(self)
        return detached

    # Values

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise ShapeError(f"item: {list(self.shape)} has {self.size} elements, not one")
        return (self.view(()) if self.shape else self).tolist()

    def to_numpy(self) -> NDArray[Any]:
        """A NumPy array of the same memory."""
        import numpy as np

        return np.asarray(memoryview(self))

    numpy = to_numpy

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.to_numpy()
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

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

    def __neg__(self) -> Tensor:
        return self.negative()

    def __pos__(self) -> Tensor:
        return self.copy()

    def __abs__(self) -> Tensor:
        return self.abs()


# The methods move to the extension's own class: a subclass's objects cost more to make and free.
if not TYPE_CHECKING:
    for _name, _member in {**vars(Methods), **vars(Tensor)}.items():
        if _name not in ("__dict__", "__module__", "__weakref__"):
            setattr(native.Tensor, _name, _member)
    Tensor = native.Tensor
