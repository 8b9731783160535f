"""The bases of a transformer's layers.

They call their parts, where the other languages apply transformer_encoder_layer and transformer_decoder_layer to the
parts' weights. Programs in Python hook those parts and replace them, as LoRA does, and give any activation.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from .._errors import ArgumentError
from .._tensor import Tensor
from . import functional
from ._module import Module

Activation = Literal["relu", "gelu"] | Callable[[Tensor], Tensor]


class _LayerBase(Module):
    self_attn: Module
    linear1: Module
    linear2: Module
    norm1: Module
    norm2: Module
    activation: Any
    dropout: float
    norm_first: bool

    def _residual(self, x: Tensor, norm: Module, block: Callable[..., Tensor], *arguments: Any) -> Tensor:
        x = x + functional.dropout(block(norm(x) if self.norm_first else x, *arguments), self.dropout, self.training)
        return x if self.norm_first else norm(x)

    @staticmethod
    def _attend(x: Tensor, attention: Module, memory: Any, mask: Any, padding: Any, is_causal: bool) -> Tensor:
        keys = x if memory is None else memory
        return attention(x, keys, keys, key_padding_mask=padding, attn_mask=mask, is_causal=is_causal)[0]

    def _feed_forward(self, x: Tensor) -> Tensor:
        activation = _NAMED.get(self.activation, self.activation)
        if not callable(activation):
            raise ArgumentError(f"{type(self).__name__}: the activation {activation!r} is not relu, gelu or a function")
        return self.linear2(functional.dropout(activation(self.linear1(x)), self.dropout, self.training))


_NAMED = {"relu": functional.relu, "gelu": functional.gelu}


class EncoderLayerBase(_LayerBase):
    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        """A mask is true where attending is barred, or adds to the scores."""
        own = self.self_attn, None, src_mask, src_key_padding_mask, is_causal
        return self._residual(self._residual(src, self.norm1, self._attend, *own), self.norm2, self._feed_forward)


class DecoderLayerBase(_LayerBase):
    multihead_attn: Module
    norm3: Module

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """A mask is true where attending is barred, or adds to the scores."""
        own = self.self_attn, None, tgt_mask, tgt_key_padding_mask, tgt_is_causal
        across = self.multihead_attn, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        x = self._residual(tgt, self.norm1, self._attend, *own)
        x = self._residual(x, self.norm2, self._attend, *across)
        return self._residual(x, self.norm3, self._feed_forward)
