"""Networks, as in PyTorch: modules and layers, with batches and checkpoints to train them."""

from . import _layers, functional, init, utils
from ._attention import MultiheadAttention
from ._batches import Batches
from ._checkpoints import load_checkpoint, save_checkpoint
from ._compiled import CompiledModule
from ._containers import Identity, ModuleDict, ModuleList, Sequential
from ._layers import *
from ._module import Module, Parameter
from ._transformer_stacks import Transformer, TransformerDecoder, TransformerEncoder

__all__ = ["Identity", "Module", "ModuleDict", "ModuleList", "MultiheadAttention", "Parameter", "Sequential"]
__all__ += ["Batches", "CompiledModule", "functional", "init", "load_checkpoint", "save_checkpoint", "utils"]
__all__ += ["Transformer", "TransformerDecoder", "TransformerEncoder"]
__all__ += _layers.__all__
