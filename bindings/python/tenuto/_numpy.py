"""How NumPy sees a tensor: as an array of the same memory."""

from __future__ import annotations

from _weakref import ref

from . import _native as native
from ._errors import ExchangeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from numpy.typing import NDArray

    from ._tensor import Tensor

_results: dict[int, object] = {}


def as_result(tensor: Tensor) -> Tensor:
    """Lets a model's output go to NumPy with no detach(), since most who load a model want no gradient."""
    if tensor.requires_grad:
        key, forget = id(tensor), _results.pop
        _results[key] = ref(tensor, lambda _: forget(key, None))
    return tensor


def to_numpy(self: Tensor) -> NDArray[Any]:
    """A NumPy array of the same memory."""
    import numpy as np

    return np.asarray(memoryview(self.detach() if id(self) in _results else self))


def to_array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    shared = to_numpy(self)
    array = shared.astype(shared.dtype if dtype is None else dtype, copy=bool(copy))
    if copy is False and array is not shared:
        raise ExchangeError(f"to_numpy: only a copy of {self.dtype} can be {array.dtype}")
    return array


def _with_arrays(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_with_arrays, value))
    return to_numpy(value) if isinstance(value, native.Tensor) else value


def apply_function(self: Tensor, function: Any, types: object, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Left to itself, np.sum would call the tensor's method of that name, with arguments that only an array's has."""
    if function.__name__ not in ("ndim", "shape", "size"):  # which need no elements
        arguments, keywords = _with_arrays(arguments), {name: _with_arrays(each) for name, each in keywords.items()}
    return getattr(function, "_implementation", function)(*arguments, **keywords)


# NumPy's operators call these ufuncs. Each has the method that takes the call when a tensor is on the right.
_COMPARISONS = {
    "equal": "__eq__", "not_equal": "__ne__", "less": "__gt__", "less_equal": "__ge__", "greater": "__lt__",
    "greater_equal": "__le__",
}  # fmt: skip
_REFLECTED = _COMPARISONS | {
    "add": "__radd__", "subtract": "__rsub__", "multiply": "__rmul__", "divide": "__rtruediv__",
    "true_divide": "__rtruediv__", "floor_divide": "__rfloordiv__", "remainder": "__rmod__", "divmod": "__rdivmod__",
    "power": "__rpow__", "matmul": "__rmatmul__", "bitwise_and": "__rand__", "bitwise_or": "__ror__",
    "bitwise_xor": "__rxor__", "left_shift": "__rlshift__", "right_shift": "__rrshift__",
}  # fmt: skip


def apply_ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
    """array + tensor gives a tensor, which keeps its gradient. The rest, array += tensor among it, is NumPy's work."""
    import numpy as np

    reflected = _REFLECTED.get(ufunc.__name__) if method == "__call__" and not keywords else None
    if reflected and isinstance(inputs[0], np.ndarray | np.generic):
        # To compare a scalar, NumPy makes an array of it, which would no longer count as a plain number.
        is_scalar = ufunc.__name__ in _COMPARISONS and inputs[0].ndim == 0
        return getattr(self, reflected)(inputs[0].item() if is_scalar else inputs[0])
    arrays = {name: _with_arrays(each) for name, each in keywords.items()}
    return getattr(ufunc, method)(*_with_arrays(inputs), **arrays)
