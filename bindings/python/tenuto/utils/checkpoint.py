"""Activation checkpointing: a backward pass finds values again, so that they need not be kept for it."""

from __future__ import annotations

from .. import _native as native
from .._errors import ArgumentError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, TypeVar

    Result = TypeVar("Result")

__all__ = ["checkpoint", "checkpoint_sequential"]
__dir__ = __all__.copy


def checkpoint(
    function: Callable[..., Result],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Result:
    """Gives function(*args, **kwargs), and keeps none of the values that its gradient needs.

    The backward pass calls the function again to find them. That call draws the same random numbers, and moves no
    running statistics. The gradients are always those of a plain call, so use_reentrant and preserve_rng_state, which
    are there for PyTorch's sake, change nothing.
    """
    del use_reentrant, preserve_rng_state
    results: list[Result] = []
    is_first = True

    def run() -> None:
        result = function(*args, **kwargs)
        if is_first:
            results.append(result)

    try:
        native.checkpoint(run)
        return results[0]
    finally:
        is_first = False
        results.clear()  # a result holds its history, which holds `run`


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
) -> Any:
    """Calls functions or a Sequential's modules in turn, as that many segments, all but the last checkpointed."""
    del use_reentrant, preserve_rng_state
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ArgumentError(f"checkpoint_sequential: {len(steps)} functions cannot make {segments} segments")

    def run(part: list[Callable[[Any], Any]], value: Any) -> Any:
        for step in part:
            value = step(value)
        return value

    size, value = len(steps) // segments, input
    for start in range(0, size * (segments - 1), size):
        value = checkpoint(run, steps[start : start + size], value)
    return run(steps[size * (segments - 1) :], value)
