"""Tools for training, where PyTorch has them."""

from . import checkpoint

__all__ = ["checkpoint"]
__dir__ = __all__.copy
