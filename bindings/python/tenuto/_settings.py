"""What holds for a whole thread or process."""

from __future__ import annotations

from . import _native as native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import ParamSpec, TypeVar

    Parameters = ParamSpec("Parameters")
    Result = TypeVar("Result")


class no_grad:  # noqa: N801
    """Pauses this thread's tape, as a context manager or as a decorator."""

    def __enter__(self) -> None:
        native.tape_pause()

    def __exit__(self, *exception: object) -> None:
        native.tape_resume()

    def __call__(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        import functools

        @functools.wraps(function)
        def paused(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            with self:
                return function(*arguments, **keywords)

        return paused


def manual_seed(seed: int) -> None:
    """Starts the process's sequence of random numbers afresh."""
    native.tensor_manual_seed(seed % 2**64)


def set_num_threads(count: int) -> None:
    """Sets how many threads an operation may use, the caller's among them."""
    native.tensor_set_num_threads(count)


def get_num_threads() -> int:
    """How many threads an operation may use."""
    return int(native.tensor_num_threads())


def instruction_set() -> str:
    """The instruction set in use: "sse2", "avx2", "avx512" or "neon"."""
    return str(native.tensor_instruction_set())


def trim_memory() -> None:
    """Gives the memory that is kept for reuse back to the system."""
    native.tensor_trim_memory()
