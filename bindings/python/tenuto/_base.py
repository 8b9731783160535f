"""The extension's class, in a module of its own so that _base.pyi can describe it."""

from ._native import TensorBase

__all__ = ["TensorBase"]
