"""Schedules of learning rates. Each lives in its optimizer, and so in its checkpoints."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any, Literal

from .. import _native as native
from .._creation import tensor
from .._errors import ArgumentError
from .._tensor import Tensor
from ._optimizer import Optimizer

__all__ = ["ChainedScheduler", "CosineAnnealingLR", "LRScheduler", "LinearLR", "SequentialLR", "StepLR"]
__all__ += ["LambdaLR", "OneCycleLR", "ReduceLROnPlateau"]
__dir__ = __all__.copy

_NEVER = 2**63 - 1
_NOT_STATE = {"optimizer", "last_epoch", "lr_lambdas", "_numbers", "_parts", "_states", "_first", "_end", "_is_custom"}


def _unrounded(numbers: float | Sequence[float]) -> Tensor:
    return tensor(numbers, "float64")


class LRScheduler:
    """One or more of an optimizer's schedules, which advance together.

    For one of your own, derive from it and define get_lr, which may use base_lrs and last_epoch. Checkpoints keep
    its attributes that are numbers or tensors.
    """

    _first, _end = 0, _NEVER  # of the epochs in which it applies
    _parts: Sequence["LRScheduler"] = ()

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._start(optimizer)
        for _ in range(last_epoch + 1):
            self.step()

    def _start(self, optimizer: Optimizer, *numbers: int) -> None:
        self.optimizer, self._numbers = optimizer, numbers
        self._is_custom = type(self).get_lr is not LRScheduler.get_lr
        if self._is_custom or not numbers:
            self._numbers += (native.tensor_schedule_custom(optimizer._handle.capsule),)
            optimizer._schedulers[self._numbers[-1]] = self
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self._follow()

    def _limit(self, first: int, end: int) -> None:
        self._first, self._end = first, end
        for part in self._parts:
            part._limit(first, end)
        for number in self._numbers:
            native.tensor_schedule_limit(self.optimizer._handle.capsule, number, first, end)

    def _follow(self) -> None:
        for part in self._parts:
            part._follow()
        if self._is_custom and 0 <= self.last_epoch < self._end - self._first:
            for group, rate in enumerate(self.get_lr()):
                native.tensor_schedule_set_rate(self.optimizer._handle.capsule, self._numbers[-1], group, rate)

    def step(self) -> None:
        """Goes on to the next epoch, and sets the learning rates for it."""
        for number in self._numbers:
            native.tensor_schedule_advance(self.optimizer._handle.capsule, number)
        self._follow()

    def get_lr(self) -> list[float]:
        """The learning rate that each group is to have in last_epoch."""
        return self.get_last_lr()

    def get_last_lr(self) -> list[float]:
        """The learning rate of each group."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        """How far it has come, with the attributes of one of your own."""
        capsule = self.optimizer._handle.capsule
        own = {name: each for name, each in vars(self).items() if name not in _NOT_STATE and not callable(each)}
        states = [native.tensor_schedule_state(capsule, number).tolist() for number in self._numbers]
        parts = [part.state_dict() for part in self._parts]
        return deepcopy(own) | {"last_epoch": self.last_epoch, "_states": states, "_parts": parts}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Goes on from such a state, and sets the learning rates."""
        before = self.state_dict()
        try:
            self._load(state_dict)
        except BaseException:
            self._load(before)
            raise

    def _load(self, state: Mapping[str, Any]) -> None:
        if len(state.get("_states", ())) != len(self._numbers) or len(state["_parts"]) != len(self._parts):
            raise ArgumentError(f"schedule_set_state: the state is not that of such a {type(self).__name__}")
        for part, own in zip(self._parts, state["_parts"], strict=True):
            part._load(own)
        for number, values in zip(self._numbers, state["_states"], strict=True):
            native.tensor_schedule_set_state(self.optimizer._handle.capsule, number, _unrounded(values))
        vars(self).update(deepcopy({name: each for name, each in state.items() if name not in _NOT_STATE}))

    @property
    def last_epoch(self) -> int:
        """How often it has stepped. One of your own in a SequentialLR counts from its milestone."""
        epoch: int = native.tensor_schedule_epoch(self.optimizer._handle.capsule, self._numbers[0])
        return epoch - self._first * self._is_custom


class StepLR(LRScheduler):
    """Multiplies the rates by gamma once in every step_size epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        self._start(optimizer, native.tensor_schedule_step(optimizer._handle.capsule, step_size, gamma))


class CosineAnnealingLR(LRScheduler):
    """Lowers the rates along half a cosine, to eta_min at epoch T_max."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0) -> None:  # noqa: N803
        self._start(optimizer, native.tensor_schedule_cosine(optimizer._handle.capsule, T_max, eta_min))


class LinearLR(LRScheduler):
    """A warm-up: multiplies the rates by a factor that goes from start_factor to end_factor at epoch total_iters."""

    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1, total_iters: int = 5
    ) -> None:
        number = native.tensor_schedule_linear(optimizer._handle.capsule, start_factor, end_factor, total_iters)
        self._start(optimizer, number)


class LambdaLR(LRScheduler):
    """Multiplies the initial rates by a function of the epoch, or by one for each group."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        count = len(optimizer.param_groups)
        self.lr_lambdas = [lr_lambda] * count if callable(lr_lambda) else list(lr_lambda)
        if len(self.lr_lambdas) != count:
            raise ArgumentError(f"LambdaLR: there are {len(self.lr_lambdas)} functions for {count} groups")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """The learning rate that each group is to have in last_epoch."""
        return [rate * factor(self.last_epoch) for rate, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)]


class OneCycleLR(LRScheduler):
    """Raises the rates to max_lr and then lowers them far below their start, while the momentum does the opposite.

    Step it after each batch. After total_steps, or epochs times steps_per_epoch, the rates stay where they are.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float = 0.85,
        max_momentum: float = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
    ) -> None:
        if total_steps is None:
            if epochs is None or steps_per_epoch is None or min(epochs, steps_per_epoch) < 1:
                raise ArgumentError("OneCycleLR: expected total_steps, or epochs and steps_per_epoch of 1 or more")
            total_steps = epochs * steps_per_epoch
        momentums = (base_momentum, max_momentum) if cycle_momentum else (0, 0)
        shape = total_steps, pct_start, anneal_strategy, *momentums, div_factor, final_div_factor, three_phase
        self._start(optimizer, native.tensor_schedule_one_cycle(optimizer._handle.capsule, _unrounded(max_lr), *shape))
        self.total_steps = total_steps


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rates by factor once a metric has not improved for more than patience epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: Literal["min", "max"] = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: Literal["rel", "abs"] = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        settings = mode, factor, patience, threshold, threshold_mode, cooldown, _unrounded(min_lr), eps
        self._start(optimizer, native.tensor_schedule_plateau(optimizer._handle.capsule, *settings))

    def step(self, metrics: float | Tensor) -> None:  # type: ignore[override]
        """Ends an epoch, in which the metric had this value."""
        native.tensor_schedule_report(self.optimizer._handle.capsule, self._numbers[0], float(metrics))


class ChainedScheduler(LRScheduler):
    """Applies several schedules in every epoch."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        if not schedulers or any(each.optimizer is not (optimizer or schedulers[0].optimizer) for each in schedulers):
            raise ArgumentError(f"{type(self).__name__}: expected at least one schedule, and all of one optimizer")
        if any(isinstance(each, ReduceLROnPlateau) for each in schedulers):
            raise ArgumentError(f"{type(self).__name__}: a ReduceLROnPlateau needs a metric, so step it by itself")
        self._parts = list(schedulers)
        self._start(schedulers[0].optimizer, *(number for each in schedulers for number in each._numbers))


class SequentialLR(ChainedScheduler):
    """Applies one schedule after another. Each milestone is the epoch at which the next takes over."""

    def __init__(self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int]) -> None:
        super().__init__(schedulers, optimizer)
        spans = list(pairwise([0, *milestones, _NEVER]))
        if len(spans) != len(schedulers) or any(first >= end for first, end in spans):
            raise ArgumentError(f"SequentialLR: {milestones} is not a rising milestone between each two schedules")
        if any(isinstance(each, SequentialLR) for each in schedulers):
            raise ArgumentError("SequentialLR: one cannot hold another; list their schedules together")
        for scheduler, span in zip(schedulers, spans, strict=True):
            scheduler._limit(*span)
        self._follow()
