"""Mixed precision."""

from __future__ import annotations

from . import _native as native
from ._dtypes import BY_CONSTANT, DType, bfloat16, float16, float32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ParamSpec, TypeVar

    Parameters = ParamSpec("Parameters")
    Result = TypeVar("Result")

__all__ = ["autocast", "get_autocast_dtype", "is_autocast_enabled"]


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether this thread is inside an autocast for that kind of device."""
    return BY_CONSTANT[native.tensor_autocast_dtype(device_type)] is not float32


def get_autocast_dtype(device_type: str) -> DType:
    """The dtype of the autocast that this thread is in, or else the default: bfloat16 on a CPU, float16 on a GPU."""
    dtype = BY_CONSTANT[native.tensor_autocast_dtype(device_type)]
    return dtype if dtype is not float32 else bfloat16 if device_type == "cpu" else float16


class autocast:  # noqa: N801
    """Takes this thread's products, convolutions and attention in half floats, as a context manager or a decorator.

    It applies to tensors on "cpu" or on "cuda". Operations that need the precision, such as the losses, use float32.
    """

    def __init__(self, device_type: str, dtype: DType | None = None, enabled: bool = True) -> None:
        self._device = device_type
        self._dtype = (get_autocast_dtype(device_type) if dtype is None else dtype) if enabled else float32
        self._outer: list[DType] = []

    def __enter__(self) -> None:
        outer = BY_CONSTANT[native.tensor_autocast_dtype(self._device)]
        native.tensor_set_autocast(self._device, self._dtype)
        self._outer.append(outer)

    def __exit__(self, *exception: object) -> None:
        native.tensor_set_autocast(self._device, self._outer.pop())

    def __call__(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        import functools

        @functools.wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Result:
            with autocast(self._device, self._dtype):
                return function(*arguments, **keywords)

        return wrapper
