"""What tenuto.init has beside its generated functions."""

from . import _native as native

__all__ = ["calculate_gain"]


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor for initial weights that suits a nonlinearity. param is the slope of leaky_relu, by default 0.01."""
    gain: float = native.tensor_init_calculate_gain(nonlinearity, 0.01 if param is None else param)
    return gain
