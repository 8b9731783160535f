"""The functions whose arguments in PyTorch are not the table's."""

from collections.abc import Sequence
from typing import Literal

from .._errors import ArgumentError
from .._tensor import Tensor

_PAD_MODES: dict[str, Literal["constant", "edge", "reflect", "wrap"]] = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def implicit_dim(name: str, input: object) -> int:
    """The last axis, where that is the one that PyTorch takes."""
    if (rank := getattr(input, "ndim", 0)) > 2:
        theirs = 0 if rank == 3 else 1
        raise ArgumentError(f"{name}: {rank} axes need a dim: -1 for the last, or {theirs} as in PyTorch")
    return -1


def write_back(input: Tensor, dropped: Tensor, is_training: bool) -> None:
    """Outside training, dropout in place does not count as a write."""
    if is_training:
        input.copy_(dropped)


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Widens the last axes, or with negative widths crops them. Unlike tenuto.pad, it has the last axis's two first."""
    if len(pad) % 2 or len(pad) > 2 * input.ndim or mode not in _PAD_MODES:
        raise ArgumentError(f"pad: {list(pad)} in the mode {mode!r} does not suit {list(input.shape)}")
    widths = [width for i in reversed(range(0, len(pad), 2)) for width in pad[i : i + 2]]
    for axis in range(-len(pad) // 2, 0) if min(pad, default=0) < 0 else ():
        start, stop = -min(widths[2 * axis], 0), input.shape[axis] + min(widths[2 * axis + 1], 0)
        if start > stop or mode == "reflect":
            raise ArgumentError(f"pad: {list(pad)} in the mode {mode!r} cannot crop {list(input.shape)}")
        input = input.slice(axis, start, stop)
    return input.pad(
        [0] * (2 * input.ndim - len(pad)) + [max(width, 0) for width in widths], _PAD_MODES[mode], value or 0
    )
