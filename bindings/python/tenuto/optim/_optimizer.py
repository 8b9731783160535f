"""What every optimizer has."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from itertools import count, takewhile
from typing import Any, NoReturn, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from .. import _native as native
from .._creation import tensor
from .._errors import ArgumentError, DTypeError
from .._recording import enable_grad
from .._tensor import Tensor
from . import _state

Parameters: TypeAlias = Iterable[Tensor] | Iterable[Mapping[str, Any]]
Loss = TypeVar("Loss")
_ALL = native.TENSOR_ALL_GROUPS


class _Handle:
    """The library's optimizer. Groups hold this and not their Optimizer, so that no cycle delays freeing its state."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.capsule = native.tensor_optimizer_create(kind)
        names = list(takewhile(bool, (native.tensor_optimizer_setting_name(self.capsule, i) for i in count())))
        self.settings = ["betas" if name == "beta1" else name for name in names if name != "beta2"]

    def __reduce__(self) -> NoReturn:
        raise DTypeError("pickle: an optimizer cannot be pickled or copied; use tenuto.nn.save_checkpoint")

    def get(self, group: int, name: str) -> Any:
        if name == "betas":
            return self.get(group, "beta1"), self.get(group, "beta2")
        if self.kind == "custom" and native.tensor_is_building():
            return native.tensor_optimizer_number(self.capsule, group, name)
        return native.tensor_optimizer_get(self.capsule, group, name)

    def set(self, group: int, name: str, value: Any) -> None:
        if name != "betas":
            native.tensor_optimizer_set(self.capsule, group, name, value)
            return
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise ArgumentError(f"optimizer_set: betas is a pair, not {value!r}")
        before = self.get(group, "beta1")
        self.set(group, "beta1", value[0])
        try:
            self.set(group, "beta2", value[1])
        except Exception:
            self.set(group, "beta1", before)
            raise


class ParameterGroup(Mapping[str, Any]):
    """Some "params" and their settings, as in group["lr"] = 0.1. Any other key is yours."""

    def __init__(self, handle: _Handle, number: int, own: dict[str, Any]) -> None:
        self._handle, self._number, self._own = handle, number, own

    def __getitem__(self, name: str) -> Any:
        is_setting = name in self._handle.settings or (name == "initial_lr" and name not in self._own)
        return self._handle.get(self._number, name) if is_setting else self._own[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self._handle.settings:
            self._handle.set(self._number, name, value)
        elif name == "params":
            raise ArgumentError("optimizer_set: a group's parameters are fixed; use add_param_group")
        else:
            self._own[name] = value

    def setdefault(self, name: str, default: Any = None) -> Any:
        """As a dict's."""
        return self[name] if name in self else self._own.setdefault(name, default)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._own, *self._handle.settings])

    def __len__(self) -> int:
        return len(self._own) + len(self._handle.settings)

    def __repr__(self) -> str:
        return repr({**self, "params": f"{len(self['params'])} tensors"})


def _is_scheduled(name: str, value: Any) -> bool:
    """Whether the library has to hold this setting of an optimizer of the user's own, for the schedules to reach it."""
    return (name == "betas" and isinstance(value, tuple | list) and len(value) == 2) or (
        name == "momentum" and isinstance(value, int | float)
    )


class Optimizer:
    """Updates parameters from their gradients. `params` lists tensors, or dicts of "params" and their own settings.

    For one of your own, derive from it as in PyTorch: call super().__init__(params, defaults), define step, and keep
    tensors and numbers in self.state[parameter]. It then works with schedules, checkpoints and a GradScaler.
    """

    def __init__(self, kind: str | Parameters | None = None, params: Any = None, **settings: Any) -> None:
        if not isinstance(kind, str):
            given: list[Any] = [each for each in (kind, params, settings.pop("defaults", None)) if each is not None]
            if len(given) != 2 or settings:
                raise DTypeError("optimizer_create: expected the parameters, and a dict of defaults")
            kind, params, settings = "custom", given[0], dict(given[1])
        listed: list[Any] = [] if isinstance(params, Tensor) else list(params)
        if not listed:
            raise ArgumentError(f"{kind}: expected a list of parameters, with at least one")
        self._handle = handle = _Handle(kind)
        self._numbers: dict[Tensor, int] = {}
        self._schedulers: WeakValueDictionary[int, Any] = WeakValueDictionary()  # the user's own
        self.defaults = settings
        self.state: Any = _state.LibraryState(handle.capsule, self._numbers)
        if kind == "custom":
            handle.settings = ["lr", *(name for name, value in settings.items() if _is_scheduled(name, value))]
            self.state = defaultdict(dict)
        for name, value in settings.items():
            if kind != "custom" or name in handle.settings:
                handle.set(_ALL, name, value)
        self.param_groups: list[ParameterGroup] = []
        for group in listed if isinstance(listed[0], Mapping) else [{"params": listed}]:
            self.add_param_group(group)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.param_groups})"

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Adds some "params", with any settings of their own."""
        handle = self._handle
        if "params" not in param_group:
            raise ArgumentError('optimizer_add_group: the group has no "params"')
        usual = self.defaults if handle.kind == "custom" else {}
        own = {name: value for name, value in {**usual, **param_group}.items() if name not in handle.settings}
        own["params"] = [own["params"]] if isinstance(own["params"], Tensor) else list(own["params"])
        settings = {name: param_group[name] for name in handle.settings if name in param_group}
        # A group cannot be taken back, so its settings are tried on another optimizer first.
        trial = _Handle(handle.kind)
        for name in handle.settings:
            trial.set(_ALL, name, settings.get(name, handle.get(_ALL, name)))
        number = native.tensor_optimizer_add_group(handle.capsule, own["params"])
        self._numbers.update(zip(own["params"], count(len(self._numbers))))
        self.param_groups.append(ParameterGroup(handle, number, own))
        for name, value in settings.items():
            handle.set(number, name, value)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Sets each parameter's gradient to None, or else to zeros."""
        clear = native.tensor_optimizer_zero_grad if set_to_none else native.tensor_optimizer_set_grads_to_zeros
        clear(self._handle.capsule)

    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Updates each parameter that has a gradient. A closure is called first, and what it gives is returned."""
        loss = None if closure is None else enable_grad()(closure)()
        native.tensor_optimizer_step(self._handle.capsule)
        return loss

    def state_dict(self) -> dict[str, Any]:
        """A copy of its state and settings, in PyTorch's form. Its schedules have state dicts of their own."""
        capsule = self._handle.capsule
        if self._handle.kind == "custom":
            state = {i: deepcopy(self.state[each]) for each, i in self._numbers.items() if each in self.state}
        else:
            state = {} if self._handle.kind == "lbfgs" else _state.of_own_step(capsule)
        groups = [
            {**group, "initial_lr": group["initial_lr"], "params": [self._numbers[each] for each in group["params"]]}
            for group in self.param_groups
        ]
        shared = {"shared": _state.read(capsule, _state.SHARED)} if self._handle.kind == "lbfgs" else {}
        return {"state": state, "param_groups": groups, **shared}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restores those or, if it fails, nothing. Parameters are matched in their order."""
        saved = state_dict.get("param_groups", ())
        sizes, own_sizes = ([len(group["params"]) for group in groups] for groups in (saved, self.param_groups))
        if sizes != own_sizes or "state" not in state_dict:
            raise ArgumentError(f"optimizer_load_state_dict: expected a state for groups of {own_sizes}, not {sizes}")
        parameters = [
            (number, parameter, state_dict["state"].get(key, {}))
            for number, group in enumerate(self.param_groups)
            for parameter, key in zip(group["params"], saved[number]["params"], strict=True)
        ]
        before = [
            {**group, "initial_lr": self._handle.get(i, "initial_lr")} for i, group in enumerate(self.param_groups)
        ]
        try:
            self._set_groups(saved)
            self._set_state(parameters, state_dict.get("shared", {}))
        except BaseException:
            self._set_groups(before)
            raise
        for group, given in zip(self.param_groups, saved, strict=True):
            group._own |= {name: each for name, each in given.items() if name in group._own and name != "params"}

    def _set_groups(self, groups: Iterable[Mapping[str, Any]]) -> None:
        for number, group in enumerate(groups):
            for name in (*self._handle.settings, "initial_lr"):
                if name in group:
                    self._handle.set(number, name, group[name])

    def _set_state(self, parameters: list[tuple[int, Tensor, Mapping[str, Any]]], shared: Mapping[str, Any]) -> None:
        if self._handle.kind != "custom":
            native.tensor_optimizer_load_state_dict(self._handle.capsule, _state.flattened(parameters, shared))
            return
        moved = {
            parameter: {
                name: each.to(parameter.device) if isinstance(each, Tensor) else each
                for name, each in deepcopy(dict(state)).items()
            }
            for _, parameter, state in parameters
            if state
        }
        self.state.clear()
        self.state.update(moved)

    # What Python holds goes to the library before a checkpoint is saved or loaded, and comes back after a load.

    def _dicts(self) -> dict[str, dict[str, Any]]:
        groups = {f"group.{i}.": group._own for i, group in enumerate(self.param_groups)}
        schedulers = {f"schedule.{number}.": vars(each) for number, each in self._schedulers.items()}
        return schedulers | (groups if self._handle.kind == "custom" else {})

    def _hand_over(self) -> None:
        for prefix, held in self._dicts().items():
            for name, value in _state.savable(held).items():
                native.tensor_optimizer_set_state(self._handle.capsule, _state.SHARED, prefix + name, value)
        for number, scheduler in self._schedulers.items():
            rates = tensor(scheduler.base_lrs, "float64")
            native.tensor_optimizer_set_state(self._handle.capsule, _state.SHARED, f"base_lrs.{number}", rates)
        for parameter, number in self._numbers.items() if self._handle.kind == "custom" else ():
            _state.write(self._handle.capsule, number, self.state.get(parameter, {}))

    def _take_back(self) -> None:
        shared = _state.read(self._handle.capsule, _state.SHARED) if self._dicts() else {}
        for prefix, held in self._dicts().items():
            held |= {name.removeprefix(prefix): each for name, each in shared.items() if name.startswith(prefix)}
        for number, scheduler in self._schedulers.items():
            rates = shared.get(f"base_lrs.{number}")  # which only Python saves
            scheduler.base_lrs = [each["initial_lr"] for each in self.param_groups] if rates is None else rates.tolist()
        for parameter, number in self._numbers.items() if self._handle.kind == "custom" else ():
            self.state.pop(parameter, None)
            if loaded := _state.read(self._handle.capsule, number):
                self.state[parameter] = loaded
