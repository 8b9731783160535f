"""Mixed precision, where PyTorch has it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from . import _native as native
from ._autocast import autocast
from ._creation import tensor
from ._errors import ArgumentError
from ._tensor import Tensor
from .optim import Optimizer

__all__ = ["GradScaler", "autocast"]
__dir__ = __all__.copy

Outputs = TypeVar("Outputs", bound=Tensor | Iterable[Tensor])
_KEYS = ("scale", "growth_factor", "backoff_factor", "growth_interval", "_growth_tracker")


class GradScaler:
    """Multiplies a loss by a scale, so that small float16 gradients do not vanish, and skips steps that overflow.

    It works on the device of the first loss, whichever is named, and never waits for it. A compiled function may hold
    scale, unscale_, step and update. If it is not enabled, they leave everything as it would be without it.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        native.device_name(device)
        self._capsule = native.tensor_scaler_create(init_scale, growth_factor, backoff_factor, growth_interval)
        self._is_enabled = bool(enabled)

    def is_enabled(self) -> bool:
        """Whether it scales."""
        return self._is_enabled

    def scale(self, outputs: Outputs) -> Outputs:
        """A loss, or each of several, times the scale."""
        scaled: Any = outputs
        if self._is_enabled and isinstance(outputs, Tensor):
            scaled = native.tensor_scaler_scale(self._capsule, outputs)
        elif self._is_enabled:
            scaled = (tuple if isinstance(outputs, tuple) else list)(map(self.scale, outputs))
        result: Outputs = scaled
        return result

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divides the optimizer's gradients by the scale before its step does, as clipping needs."""
        if self._is_enabled:
            native.tensor_scaler_unscale(self._capsule, optimizer._handle.capsule)

    def step(self, optimizer: Optimizer, *arguments: Any, **keywords: Any) -> Any:
        """Unscales the gradients, and takes the optimizer's step unless one of them is not finite.

        Only a step of your own has to wait for the device, to know that.
        """
        if not self._is_enabled:
            return optimizer.step(*arguments, **keywords)
        if "closure" in keywords or any(map(callable, arguments)):
            raise ArgumentError("scaler_step: a closure would give new gradients, which are scaled")
        if getattr(optimizer.step, "__func__", None) is Optimizer.step:
            return native.tensor_scaler_step(self._capsule, optimizer._handle.capsule)
        has_overflowed = native.tensor_scaler_unscale(self._capsule, optimizer._handle.capsule)
        result = None if has_overflowed.item() else optimizer.step(*arguments, **keywords)
        # The library has not seen that step. Clearing the gradients tells it that the next ones are scaled.
        grads = {parameter: parameter.grad for parameter in optimizer._numbers}
        native.tensor_optimizer_zero_grad(optimizer._handle.capsule)
        for parameter, grad in grads.items():
            if grad is not None:
                parameter.grad = grad
        return result

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Moves the scale once all the optimizers have stepped, or sets it."""
        if not self._is_enabled:
            return
        if new_scale is not None:
            self.load_state_dict(wanted := self.state_dict() | {"scale": float(new_scale)})
        native.tensor_scaler_update(self._capsule)
        if new_scale is not None:
            self.load_state_dict(wanted)

    def get_scale(self) -> float:
        """The scale. This waits for the device."""
        return self.state_dict().get("scale", 1.0)

    def state_dict(self) -> dict[str, float]:
        """The scale and what moves it, with PyTorch's keys."""
        values = native.tensor_scaler_state(self._capsule).tolist()
        return dict(zip(_KEYS, [*values[:3], *map(int, values[3:5])], strict=True)) if self._is_enabled else {}

    def load_state_dict(self, state_dict: Mapping[str, float]) -> None:
        """Goes on from such a state."""
        if not self._is_enabled:
            return
        if missing := [key for key in _KEYS if key not in state_dict]:
            raise ArgumentError(f'scaler_set_state: the state has no "{missing[0]}"')
        native.tensor_scaler_set_state(self._capsule, tensor([*(state_dict[key] for key in _KEYS), 0], "float64"))
