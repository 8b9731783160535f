"""Optimizers, with PyTorch's arguments and defaults. Their steps, and their state, are the library's."""

from . import lr_scheduler
from ._kinds import LBFGS, SGD, Adam, AdamW, RMSprop
from ._optimizer import Optimizer, ParameterGroup

__all__ = ["LBFGS", "SGD", "Adam", "AdamW", "Optimizer", "ParameterGroup", "RMSprop", "lr_scheduler"]
