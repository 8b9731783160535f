"""Batches of sequences that differ in length."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from ... import _native as native
from ..._creation import asarray
from ..._errors import ArgumentError, ShapeError
from ..._operations import arange, pad_sequence
from ..._tensor import Tensor

if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = ["PackedSequence", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence", "pad_sequence"]
__dir__ = __all__.copy


class PackedSequence(NamedTuple):
    """A padded batch of [steps, batch, ...] with its lengths, which a recurrent layer takes and gives."""

    padded: Tensor
    lengths: Tensor

    @property
    def batch_sizes(self) -> Tensor:
        """How many sequences each step has."""
        sizes = _is_within(self).sum(1)
        return sizes[sizes > 0]

    @property
    def data(self) -> Tensor:
        """A copy with no padding, in PyTorch's order: step by step, and the longest sequence first."""
        order = self.lengths.argsort(descending=True)
        device = self.padded.device
        return self.padded[:, order.to(device)][_is_within(self)[:, order].to(device)]

    def to(self, *targets: Any, **keywords: Any) -> PackedSequence:
        """Moves or casts the batch."""
        return self._replace(padded=self.padded.to(*targets, **keywords))


def _is_within(packed: PackedSequence) -> Tensor:
    return arange(len(packed.padded), device=packed.lengths.device)[:, None] < packed.lengths


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Pairs a padded batch with its lengths, which may be in any order whatever enforce_sorted says."""
    lengths = asarray(lengths).long()
    if input.ndim < 2 or lengths.shape != (input.shape[not batch_first],):
        raise ShapeError(f"pack_padded_sequence: the lengths {list(lengths.shape)} do not suit {list(input.shape)}")
    padded = input.transpose(0, 1) if batch_first else input
    if native.tensor_is_building():  # a graph's shapes cannot follow from values, and its layer checks the lengths
        return PackedSequence(padded, lengths)
    listed = lengths.tolist()
    if wrong := [each for each in listed if not 0 <= each <= len(padded)]:
        raise ArgumentError(f"pack_padded_sequence: the length {wrong[0]} is not from 0 to the {len(padded)} steps")
    return PackedSequence(padded[: max(listed, default=0)], lengths)


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """pack_padded_sequence of pad_sequence."""
    return pack_padded_sequence(pad_sequence(sequences), [len(each) for each in sequences])


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The batch, as long as its longest sequence or total_length, and the lengths."""
    padded, lengths = sequence
    if total_length is not None:
        if total_length < len(padded):
            raise ArgumentError(f"pad_packed_sequence: total_length is {total_length}, of {len(padded)} steps")
        padded = padded.pad([0, total_length - len(padded)] + [0, 0] * (padded.ndim - 1))
    is_padding = ~_is_within(PackedSequence(padded, lengths)).to(padded.device)
    padded = padded.masked_fill(is_padding.view(*is_padding.shape, *[1] * (padded.ndim - 2)), padding_value)
    return padded.transpose(0, 1) if batch_first else padded, lengths
