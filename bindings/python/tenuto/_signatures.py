"""The operations whose arguments in the array API standard, or in PyTorch, are not quite the table's."""

from __future__ import annotations

from . import _native as native
from . import _operations
from ._dtypes import to_dtype
from ._errors import ArgumentError, DTypeError
from ._generator import Generator, drawing
from ._operations import broadcast_to, take_along_axis
from ._pytorch import reduced_dims

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ._tensor import Tensor
    from ._typing import DTypeLike, Ints, Operand

__all__ = [
    "amax",
    "amin",
    "astype",
    "expand",
    "numel",
    "randint",
    "randint_like",
    "reshape",
    "take_along_dim",
    "tensordot",
    "to_device",
]


def to_device(x: Tensor, device: str | None, *, stream: None = None) -> Tensor:
    """The tensor itself if it is on the device, else a copy there. Each device has one stream, so none is named."""
    if stream is not None:
        raise ArgumentError(f"to_device: the stream has to be None, not {stream!r}")
    is_there = isinstance(x, native.Tensor) and native.tensor_device(x) == native.device_name(device)
    return x if is_there else native.tensor_to_device(x, device)


def astype(x: Tensor, dtype: DTypeLike, *, copy: bool = True, device: str | None = None) -> Tensor:
    """A copy in another dtype. Floats truncate and saturate to integers; complex numbers keep their real part.

    A quantized dtype packs the last axis into blocks.
    With copy=False, it is x itself if that has the dtype and the device.
    """
    if copy or not isinstance(x, native.Tensor) or to_dtype(dtype, "astype") is not x.dtype:
        x = native.tensor_astype(x, dtype)
    return x if device is None else to_device(x, device)


def reshape(x: Operand, shape: Ints, *more: int, copy: bool | None = None) -> Tensor:
    """The elements in another shape, of which one size may be -1: a view where possible, else a copy.

    copy=True always copies, and copy=False fails where it would have to.
    """
    sizes = (shape, *more) if more else shape
    if copy is None:
        return native.tensor_reshape(x, sizes)
    return native.tensor_view(native.tensor_copy(x) if copy else x, sizes)


def expand(x: Tensor, shape: Ints, *more: int) -> Tensor:
    """As broadcast_to, where a size of -1 stands for the one that the axis has."""
    sizes: list[Any] = list(shape) if isinstance(shape, list | tuple) and not more else [shape, *more]
    for axis in range(-min(len(sizes), x.ndim), 0):
        if sizes[axis] == -1:
            sizes[axis] = x.shape[axis]
    return broadcast_to(x, sizes)


def take_along_dim(x: Operand, indices: Operand, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    """PyTorch's take_along_axis, which without a dim takes from the flattened x."""
    dim = axis if dim is None else dim
    return (
        take_along_axis(x, indices, dim) if dim is not None else take_along_axis(reshape(x, -1), reshape(indices, -1))
    )


def _values_only(extreme: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def values(x: Operand, *arguments: Any, **keywords: Any) -> Tensor:
        if "dim" in keywords:
            keywords["axis"] = reduced_dims(extreme.__name__, keywords.pop("dim"))
        return extreme(x, *arguments, **keywords)

    values.__name__, values.__doc__ = f"a{extreme.__name__}", extreme.__doc__
    return values


amax: Callable[..., Tensor] = _values_only(_operations.max)
amin: Callable[..., Tensor] = _values_only(_operations.min)


def numel(x: Operand) -> int:
    """The number of elements."""
    return native.tensor_count(x)


def tensordot(
    a: Operand, b: Operand, axes: int | tuple[Ints, Ints] = 2, *, dims: int | tuple[Ints, Ints] | None = None
) -> Tensor:
    """The sum of products over the last axes of a and the first of b, or over two lists of axes that pair up.

    The result has the other axes of a and then those of b.
    """
    axes = axes if dims is None else dims
    if not isinstance(axes, list | tuple):
        return native.tensor_tensordot(a, b, axes, (), ())
    if len(axes) != 2:
        raise ArgumentError(f"tensordot: the axes {axes} are neither a count nor two lists")
    return native.tensor_tensordot(a, b, 0, *axes)


def randint(
    *arguments: Ints,
    shape: Ints | None = None,
    low: int | None = None,
    high: int | None = None,
    dtype: DTypeLike = None,
    device: str | None = None,
    requires_grad: bool = False,
    size: Ints | None = None,
    generator: Generator | None = None,
) -> Tensor:
    """Random whole numbers from low up to but excluding high, by default in int64.

    The shape comes first or last, and low may be left out: randint((3, 4), 1, 10), randint(1, 10, (3, 4)) and
    randint(10, size=(3, 4)).
    """
    bounds = list(arguments)
    shape = size if shape is None else shape
    if shape is None and bounds and (len(bounds) == 1 or isinstance(bounds[0], list | tuple)):
        shape = bounds.pop(0)
    elif shape is None and bounds and isinstance(bounds[-1], list | tuple):
        shape = bounds.pop()
    bounds = [bound for bound in (low, *bounds, high) if bound is not None]
    if shape is None or not 1 + (low is not None) <= len(bounds) <= 2:
        raise DTypeError("randint: expected a shape, as a tuple or by name, and either high or both low and high")
    draw = native.tensor_randint if generator is None else drawing(generator, native.tensor_randint)
    new: Tensor = draw(shape, *[0, *bounds][-2:], dtype, device)
    return new.requires_grad_() if requires_grad else new


def randint_like(
    x: Tensor,
    low: int | None = None,
    high: int | None = None,
    *,
    dtype: DTypeLike = None,
    device: str | None = None,
    requires_grad: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """As randint, with the shape of x and by default its dtype and device. One bound alone is high."""
    if high is None:
        low, high = 0, low
    draw = native.tensor_randint_like if generator is None else drawing(generator, native.tensor_randint_like)
    new: Tensor = draw(x, low or 0, high, dtype, native.SAME_DEVICE if device is None else device)
    return new.requires_grad_() if requires_grad else new
