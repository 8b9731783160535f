"""tenuto.init, where PyTorch has it."""

from .. import init
from ..init import *  # noqa: F403

__all__: list[str] = []
__all__ += init.__all__
__dir__ = __all__.copy
