"""Clipping gradients."""

from collections.abc import Iterable

from ... import _native as native
from ..._tensor import Tensor
from . import rnn

__all__ = ["clip_grad_norm_", "clip_grad_value_", "rnn"]
__dir__ = __all__.copy


def _listed(parameters: Tensor | Iterable[Tensor]) -> Iterable[Tensor]:
    return [parameters] if isinstance(parameters, Tensor) else parameters


def clip_grad_norm_(parameters: Tensor | Iterable[Tensor], max_norm: float, norm_type: float = 2.0) -> Tensor:
    """Scales the gradients so that together they have a norm of at most max_norm, and returns the norm before."""
    return native.tensor_clip_grad_norm(_listed(parameters), max_norm, float(norm_type))


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Holds each element of the gradients between -clip_value and clip_value."""
    native.tensor_clip_grad_value(_listed(parameters), clip_value)
