"""Tenuto: strided tensors and their gradients, from one small C library."""

from . import _dtypes, _errors, _operations, cuda
from ._creation import asarray, from_numpy, tensor
from ._dtypes import *
from ._errors import *
from ._operations import *
from ._settings import get_num_threads, instruction_set, manual_seed, no_grad, set_num_threads, trim_memory
from ._tensor import Tensor

__all__ = [
    "Tensor",
    "asarray",
    "cuda",
    "from_numpy",
    "get_num_threads",
    "instruction_set",
    "manual_seed",
    "no_grad",
    "set_num_threads",
    "tensor",
    "trim_memory",
]
__all__ += _dtypes.__all__
__all__ += _errors.__all__
__all__ += _operations.__all__
