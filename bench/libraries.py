"""One face over Tenuto and its peers, so that a case is written once.

Besides a library's own functions, it has `load` and `give` for NumPy's arrays, `wait` for its device, and `counted`,
which adds to a call's result the floating-point operations of its products, if the library can tell.
"""

import importlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

MODULES = {"inductor": "torch", "tblis": "numpy"}


def with_tensors(xp: Any, module: Any, threads: int, device: str) -> None:
    """What Tenuto and PyTorch spell alike."""
    module.set_num_threads(threads)
    xp.nn, xp.optim = module.nn, module.optim
    xp.load = lambda array, dtype="": module.from_numpy(array).to(device).to(getattr(module, dtype or array.dtype.name))
    xp.give = lambda x: (x.to(module.float32) if x.dtype == module.bfloat16 else x).detach().to("cpu").numpy()
    xp.dense = lambda x: x.contiguous()
    xp.einsum = lambda *arguments: module.einsum(*arguments).contiguous()
    xp.scatter_add = lambda x, positions, values: x.index_put((positions,), values, accumulate=True)
    if device != "cpu":
        xp.wait = lambda: module.cuda.synchronize(device)


def with_torch(xp: Any, torch: Any) -> None:
    def counted(run: Callable[[], Any]) -> tuple[Any, int]:
        with importlib.import_module("torch.utils.flop_counter").FlopCounterMode(display=False) as counter:
            return run(), counter.get_total_flops()

    xp.counted, xp.max, xp.copy = counted, torch.amax, torch.clone
    xp.astype = lambda x, dtype: x.to(dtype)
    xp.sort = lambda x, axis: torch.sort(x, axis).values
    xp.argsort = lambda x, axis: torch.argsort(x, dim=axis, stable=True)
    xp.var = lambda x, axis: torch.var(x, axis, correction=0)
    xp.take = lambda x, positions, axis: torch.index_select(x, axis, positions)
    xp.take_along_axis = torch.take_along_dim
    xp.repeat = torch.repeat_interleave
    xp.scatter_add = lambda x, positions, values: x.index_add(0, positions, values)
    xp.unique_values = torch.unique
    xp.stft = lambda *arguments: torch.stft(*arguments, return_complex=True)
    xp.optim = SimpleNamespace(AdamW=lambda parameters, **options: torch.optim.AdamW(parameters, fused=True, **options))


def with_numpy(xp: Any, einsum: Callable[..., Any]) -> None:
    def scatter_add(x: Any, positions: Any, values: Any) -> Any:
        result = x.copy()
        np.add.at(result, positions, values)
        return result

    xp.load = lambda array, dtype="": np.asarray(array, dtype or None)
    xp.give, xp.dense, xp.scatter_add, xp.unique_values = np.asarray, np.ascontiguousarray, scatter_add, np.unique
    xp.argsort = lambda x, axis: np.argsort(x, axis, stable=True)
    xp.einsum = lambda *arguments: np.asarray(einsum(*arguments), order="C")


def namespace(library: str, threads: int, device: str) -> Any:
    """The library "inductor" is PyTorch with torch.compile, and "tblis" is NumPy with TBLIS's einsum."""
    module = importlib.import_module(MODULES.get(library, library))
    xp = SimpleNamespace(**vars(module))
    xp.fft, xp.linalg, xp.eye = module.fft, module.linalg, module.eye
    xp.wait, xp.counted = lambda: None, lambda run: (run(), 0)
    if library == "numpy":
        with_numpy(xp, lambda *arguments: np.einsum(*arguments, optimize=("optimal", 1 << 28)))
    elif library == "tblis":
        with_numpy(xp, importlib.import_module("pytblis").einsum)
    else:
        with_tensors(xp, module, threads, device)
    if library == "tenuto":
        xp.stft, xp.convolve = module.fft.stft, module.fft.convolve
    if library in ("torch", "inductor"):
        with_torch(xp, module)
    if library == "inductor":
        xp.compile = lambda function: module.compile(function, dynamic=False)
    elif library != "tenuto":
        xp.compile = lambda function: function
    return xp
