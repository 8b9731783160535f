"""The bases of the recurrent layers, which take states and packed sequences as PyTorch's do."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _native as native
from .._errors import ArgumentError, DTypeError
from .._operations import initial_recurrent_weight
from ._module import Module, Parameter
from .utils.rnn import PackedSequence

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._tensor import Tensor


def _pair(module: Module, hx: Any) -> tuple[Tensor | None, Tensor | None]:
    if hx is None:
        return None, None
    if not isinstance(hx, tuple | list) or len(hx) != 2:
        raise DTypeError(f"{type(module).__name__}: the state is a pair (h, c), not {type(hx)}")
    return hx[0], hx[1]


class RNNBase(Module):
    """What LSTM, GRU and RNN share."""

    batch_first: bool
    _run: Callable[..., tuple[Tensor, ...]]

    def _add_weights(
        self, gates: int, inputs: int, hidden: int, layers: int, bias: bool, bidirectional: bool, projected: int
    ) -> None:
        self._has_c = gates == 4
        self._keys = tuple(native.tensor_recurrent_keys(layers, bias, bidirectional, projected).split("\0")[:-1])
        for i, key in enumerate(self._keys):
            values = initial_recurrent_weight(i, gates, inputs, hidden, bias, bidirectional, projected)
            setattr(self, key, Parameter(values))

    @property
    def weights(self) -> list[Tensor]:
        """Its parameters, as its operation takes them."""
        return [getattr(self, key) for key in self._keys]

    def flatten_parameters(self) -> None:
        """Programs for PyTorch call it to lay the weights out for cuDNN. Here any layout serves."""

    def forward(self, input: Any, hx: Any = None, lengths: Any = None) -> tuple[Any, Any]:
        """The outputs and the last state, which for an LSTM is a pair (h, c). A PackedSequence has its own lengths."""
        packed = input if isinstance(input, PackedSequence) else None
        if packed is not None:
            if lengths is not None:
                raise ArgumentError(f"{type(self).__name__}: a PackedSequence has its lengths already")
            input, lengths = self._swapped(packed.padded), packed.lengths
        output, *last = self._run(input, *(_pair(self, hx) if self._has_c else [hx]), lengths)
        state = tuple(last) if self._has_c else last[0]
        return output if packed is None else PackedSequence(self._swapped(output), lengths), state

    def _swapped(self, batch: Tensor) -> Tensor:
        return batch.transpose(0, 1) if self.batch_first else batch


class LSTMCellBase(Module):
    _run: Callable[..., tuple[Tensor, ...]]

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, ...]:
        """The next (h, c)."""
        return tuple(self._run(input, *_pair(self, hx)))
