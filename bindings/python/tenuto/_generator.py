"""Sequences of random numbers."""

from __future__ import annotations

from . import _native as native
from ._errors import DTypeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Self

    from ._tensor import Tensor

__all__ = ["Generator", "default_generator", "get_rng_state", "initial_seed", "manual_seed", "set_rng_state"]


class Generator:
    """A sequence of random numbers of its own, which the system seeds until manual_seed does.

    Give it to a random operation as generator=. Inside `with generator:`, all that the thread draws comes from it, as
    dropout and a new layer's weights do. It serves every device, whichever is named here.
    """

    def __init__(self, device: str = "cpu") -> None:
        self.device: str = native.device_name(device)
        self._capsule = native.tensor_generator_create()

    def _handle(self) -> object:
        return self._capsule

    def manual_seed(self, seed: int) -> Self:
        """Starts the sequence afresh."""
        given: Any = seed
        if isinstance(given, native.Tensor) and native.tensor_is_traced(given):  # a compiled function's argument
            return self.set_state(native.from_lists([1, 0], None, None) * given)
        native.tensor_generator_seed(self._handle(), int(seed) % 2**64)
        return self

    def seed(self) -> int:
        """Starts it afresh with a seed from the system, and returns that."""
        return self.set_state(Generator().get_state()).initial_seed()

    def initial_seed(self) -> int:
        """The seed that it started from."""
        return int(self.get_state()[0]) % 2**64

    def get_state(self) -> Tensor:
        """Two int64: the seed, and how far the sequence has come."""
        return native.tensor_generator_state(self._handle())

    def set_state(self, new_state: Tensor) -> Self:
        """Goes on from such a state."""
        native.tensor_generator_set_state(self._handle(), new_state)
        return self

    def __enter__(self) -> Self:
        native.tensor_generator_enter(self._handle())
        return self

    def __exit__(self, *exception: object) -> None:
        native.tensor_generator_leave()

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self.device,), self.get_state()

    def __setstate__(self, state: Tensor) -> None:
        self.set_state(state)


class _OfProcess(Generator):
    """It keeps no handle, so that importing the package makes none."""

    def __init__(self) -> None:
        self.device = "cpu"

    def _handle(self) -> object:
        return native.tensor_generator_default()


default_generator: Generator = _OfProcess()


def manual_seed(seed: int) -> Generator:
    """Starts the process's sequence of random numbers afresh, and returns its generator."""
    return default_generator.manual_seed(seed)


def initial_seed() -> int:
    """The seed of the process's sequence."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the process's sequence, for every device."""
    return native.tensor_get_rng_state()


def set_rng_state(new_state: Tensor) -> None:
    """Goes on from such a state."""
    native.tensor_set_rng_state(new_state)


def drawing(generator: Generator, operation: Callable[..., Any]) -> Callable[..., Any]:
    """The operation, with its numbers from that generator."""
    given: object = generator
    if not isinstance(given, Generator):
        name = operation.__name__.removeprefix("tensor_")
        raise DTypeError(f"{name}: expected a tenuto.Generator, not {type(generator).__name__}")

    def draw(*arguments: Any) -> Any:
        with generator:
            return operation(*arguments)

    return draw
