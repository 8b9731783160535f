"""A run's whole state, in one safetensors file that any language can resume."""

from collections.abc import Iterable, Mapping
from os import PathLike

from .. import _native as native
from .._errors import ArgumentError
from .._tensor import Tensor
from ..amp import GradScaler
from ..optim import Optimizer
from ._module import Module
from ._tree import Tree


def _handles(given: Iterable[Optimizer | GradScaler]) -> list[object]:
    """Of the optimizers. A scaler belongs to those that come before it, back to the last scaler."""
    handles: list[object] = []
    first = 0
    for each in given:
        if not isinstance(each, GradScaler):
            each._hand_over()
            handles.append(each._handle.capsule)
            continue
        if first == len(handles):
            raise ArgumentError("checkpoint: a scaler comes after its optimizers")
        for handle in handles[first:]:
            native.tensor_scaler_attach(each._capsule, handle)
        first = len(handles)
    return handles


def _state(model: Module | Mapping[str, Tensor]) -> dict[str, Tensor]:
    return dict(model) if isinstance(model, Mapping) else model.state_dict()


def save_checkpoint(
    path: str | PathLike[str],
    model: Module | Mapping[str, Tensor],
    /,
    *optimizers: Optimizer | GradScaler,
    **counters: int,
) -> None:
    """Writes the model, the optimizers and their schedules, the random state, and counters such as step=100.

    A GradScaler comes after its optimizers.
    To save only some of a model, such as its adapters, give a dict of those tensors in its place.
    """
    native.tensor_checkpoint_save(path, _state(model), _handles(optimizers), counters)


def load_checkpoint(
    path: str | PathLike[str],
    model: Module | Mapping[str, Tensor],
    /,
    *optimizers: Optimizer | GradScaler,
    counters: Iterable[str] = (),
) -> dict[str, int]:
    """Restores all that or, if it fails, nothing. It returns the counters that are named."""
    wanted = dict.fromkeys([counters] if isinstance(counters, str) else counters, 0)
    if isinstance(model, Module) and getattr(type(model), "state_dict", None) is Module.state_dict:
        values = native.tensor_module_load_checkpoint(Tree(model).handle, path, _handles(optimizers), wanted)
    else:  # it decides for itself what is saved
        values = native.tensor_checkpoint_load(path, _state(model), _handles(optimizers), wanted)
    for each in optimizers:
        if isinstance(each, Optimizer):
            each._take_back()
    return dict(zip(wanted, values, strict=True))
