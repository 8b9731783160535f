"""PyTorch's other names for what tenuto has. `from tenuto import *` leaves them out, since some are built-in names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from . import _dtypes, fft
from ._creation import tensor
from ._devices import Device
from ._errors import ArgumentError
from ._operations import stack
from ._recording import enable_grad, no_grad
from ._tensor import Tensor

if TYPE_CHECKING:
    from collections.abc import Callable


def is_tensor(value: object) -> bool:
    """Whether it is a Tensor."""
    return isinstance(value, Tensor)


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """no_grad, as a context manager or a decorator."""
    return no_grad()(mode) if callable(mode) else no_grad() if mode else enable_grad()


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: Literal["constant", "reflect"] = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool = True,
) -> Tensor:
    """fft.stft. Without return_complex, the real and imaginary parts lie along a last axis."""
    sizes = n_fft, hop_length, win_length
    spectrum = fft.stft(input, *sizes, window, center, pad_mode, normalized, onesided is None or onesided)
    return spectrum if return_complex else stack([spectrum.real, spectrum.imag], -1)


def _of_data(name: str, dtype: _dtypes.DType) -> Callable[..., Tensor]:
    def make(*data: Any) -> Tensor:
        if len(data) != 1 or isinstance(data[0], int):
            raise ArgumentError(f"{name}: it takes values; for sizes write zeros(..., dtype={dtype!r})")
        return tensor(data[0], dtype)

    return make


_NAMES: dict[str, Any] = {
    "short": _dtypes.int16, "int": _dtypes.int32, "long": _dtypes.int64, "half": _dtypes.float16,
    "float": _dtypes.float32, "double": _dtypes.float64, "cfloat": _dtypes.complex64, "cdouble": _dtypes.complex128,
    "dtype": _dtypes.DType, "device": Device, "Size": tuple, "is_tensor": is_tensor, "inference_mode": inference_mode,
    "stft": stft, "istft": fft.istft,
}  # fmt: skip
_NAMES |= {name: getattr(fft, name) for name in fft.__all__ if name.endswith("_window")}
_NAMES |= {
    f"{name.title()}Tensor": _of_data(f"{name.title()}Tensor", _NAMES.get(name, _dtypes.bool))
    for name in ("bool", "int", "long", "float", "double")
}
_SPELLINGS = {
    "backends": "tenuto.cuda.set_allow_tf32 is the one such setting",
    "distributed": "tenuto.mpi has the collectives",
    "jit": "tenuto.compile traces a function or a module",
    "norm": "write tenuto.linalg.norm or tenuto.linalg.vector_norm",
    "set_grad_enabled": "write `with tenuto.enable_grad() if mode else tenuto.no_grad():`",
    "set_float32_matmul_precision": "write tenuto.cuda.set_allow_tf32(True)",
    "view_as_complex": "write x[..., 0] + 1j * x[..., 1]",
    "view_as_real": "write tenuto.stack([z.real, z.imag], -1)",
}


def look_up(name: str) -> Any:
    if name in _NAMES:
        return _NAMES[name]
    advice = f"; {_SPELLINGS[name]}" if name in _SPELLINGS else ""
    raise AttributeError(f"module 'tenuto' has no attribute {name!r}{advice}")
