"""What holds for the whole process."""

from . import _native as native

__all__ = ["get_num_threads", "instruction_set", "set_num_threads", "trim_memory"]


def set_num_threads(count: int) -> None:
    """Sets how many threads an operation may use, the caller's among them."""
    native.tensor_set_num_threads(count)


def get_num_threads() -> int:
    """How many threads an operation may use."""
    return native.tensor_num_threads()


def instruction_set() -> str:
    """The instruction set in use: "sse2", "avx2", "avx512" or "neon"."""
    return native.tensor_instruction_set()


def trim_memory() -> None:
    """Gives the memory that is kept for reuse back to the system."""
    native.tensor_trim_memory()
