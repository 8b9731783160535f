"""An optimizer's state, between PyTorch's dicts and the library's names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from types import MappingProxyType
from typing import Any

from .. import _native as native
from .._creation import asarray, tensor
from .._errors import DTypeError
from .._files import _take_tensors
from .._tensor import Tensor

SHARED = native.TENSOR_ALL_PARAMETERS


def _names(capsule: object, owner: int) -> list[str]:
    return list(takewhile(bool, (native.tensor_optimizer_state_name(capsule, owner, i) for i in count())))


def read(capsule: object, owner: int) -> dict[str, Any]:
    found = {name: native.tensor_optimizer_state(capsule, owner, name) for name in _names(capsule, owner)}
    return {name: each.item() if native.tensor_is_number(each) else each for name, each in found.items()}


def of_own_step(capsule: object) -> dict[int, dict[str, Any]]:
    """Copies of what the library's own step keeps, by parameter. The ranks gather them if they are sharded."""
    flat = _take_tensors(native.tensor_optimizer_state_dict(capsule), False)
    state = {i: {"step": row[1].copy()} for i, row in enumerate(flat["parameters"])}
    for name, each in flat.items():
        number, _, slot = name.partition(".")
        if number.isdigit() and slot not in ("factors", "plateau"):  # which are schedules'
            state[int(number)][slot] = each
    return {i: each for i, each in state.items() if len(each) > 1 or each["step"]}


def write(capsule: object, owner: int, state: Mapping[str, Any]) -> None:
    for name, value in (dict.fromkeys(_names(capsule, owner)) | dict(state)).items():
        if not (value is None or isinstance(value, Tensor | int | float)):
            raise DTypeError(f"checkpoint: the state {name!r} is a {type(value).__name__}, not a tensor or a number")
        native.tensor_optimizer_set_state(capsule, owner, name, value)


def savable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are numbers or tensors, but for the ones with which the library lays out a schedule."""
    own = ("_first", "_end", "_is_custom")
    return {
        name: each for name, each in attributes.items() if isinstance(each, Tensor | int | float) and name not in own
    }


def flattened(parameters: list[tuple[int, Tensor, Mapping[str, Any]]], shared: Mapping[str, Any]) -> dict[str, Any]:
    """The library's form of the state of its own step, given each parameter with its group and state."""
    flat = {f"{'state' if isinstance(each, Tensor) else 'number'}.{name}": each for name, each in shared.items()}
    rows = []
    for i, (group, parameter, state) in enumerate(parameters):
        slots = {name: each for name, each in state.items() if name != "step" and each is not None}
        dtype = "float64" if parameter.dtype.name == "float64" else "float32"
        flat |= {f"{i}.{name}": asarray(each, dtype) for name, each in slots.items()}
        rows.append([group, int(state.get("step", bool(slots)))])  # PyTorch's SGD counts no steps
    return flat | {"parameters": tensor(rows, "int64").reshape(-1, 2)}


class LibraryState(Mapping[Tensor, Mapping[str, Any]]):
    """What the library's own step keeps for each parameter. It gives copies, so those are read-only."""

    def __init__(self, capsule: object, numbers: dict[Tensor, int]) -> None:
        self._capsule, self._numbers = capsule, numbers

    def __getitem__(self, parameter: Tensor) -> Mapping[str, Any]:
        state = read(self._capsule, self._numbers[parameter])
        for each in state.values():
            native.tensor_set_read_only(each)
        return MappingProxyType(state)

    def __contains__(self, parameter: Any) -> bool:
        return parameter in self._numbers and bool(_names(self._capsule, self._numbers[parameter]))

    def __iter__(self) -> Iterator[Tensor]:
        return filter(self.__contains__, self._numbers)

    def __len__(self) -> int:
        return sum(1 for _ in self)
