"""Spellings that only PyTorch has. Each gets PyTorch's meaning, or is refused."""

from __future__ import annotations

from ._arguments import MISSING
from ._errors import ArgumentError, ShapeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Count(int):
    """The standard's x.size, which can be called as PyTorch's is."""

    _shape: tuple[int, ...]

    def __call__(self, dim: int | None = None) -> Any:
        if dim is None:
            return self._shape
        if not -len(self._shape) <= dim < len(self._shape):
            raise ShapeError(f"size: {list(self._shape)} has no axis {dim}")
        return self._shape[dim]

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


def correction_of(name: str, correction: float | None, unbiased: bool | None, dim: Any, keepdim: Any) -> float:
    """PyTorch's default is 1 and the standard's is 0, so a call in PyTorch's words has to say which."""
    if unbiased is not None:
        if correction is not None:
            raise ArgumentError(f"{name}: give either correction or unbiased")
        return 1 if unbiased else 0
    if correction is None and (dim is not MISSING or keepdim is not None):
        raise ArgumentError(f"{name}: dim= and keepdim= need a correction: 1 as in PyTorch, or 0 as in NumPy")
    return 0 if correction is None else correction


def reduced_dims(name: str, dim: Any) -> Any:
    if type(dim) is not int and isinstance(dim, tuple | list) and not dim:
        raise ArgumentError(f"{name}: an empty dim= is ambiguous; write axis=None for all axes, or axis=() for none")
    return dim


def refuse_lower_median(name: str) -> None:
    raise ArgumentError(
        f"{name}: with dim= or keepdim=, PyTorch gives the lower of the middle two and its index; write axis= and "
        "keepdims= for their mean, or use quantile with method='lower'"
    )


def axes_of_extreme(axis: Any) -> Any:
    if hasattr(axis, "requires_grad"):
        raise ArgumentError("max and min take axes, not a second tensor; write maximum or minimum, or int(axis)")
    return axis
