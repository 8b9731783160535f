"""The time, calls and bytes of each operation, forward and backward."""

from __future__ import annotations

from typing import NamedTuple

from . import _native as native
from ._errors import ArgumentError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike
    from typing import Self

__all__ = ["Row", "profile"]
__dir__ = __all__.copy


class Row(NamedTuple):
    """The calls of one operation in one direction. Its own time leaves out that of the calls inside it."""

    name: str
    is_backward: bool
    calls: int
    seconds: float
    own_seconds: float
    bytes: int


class profile:  # noqa: N801
    """Times what all threads do inside a with block, or from start to stop. Then it prints as a table.

    Meanwhile each operation waits for its GPU, so that the time is its own. One profile runs at a time.
    """

    def __init__(self) -> None:
        self._capsule: object = None

    def _started(self) -> object:
        if self._capsule is None:
            raise ArgumentError("profile: it has not been started")
        return self._capsule

    def start(self) -> None:
        """Starts afresh."""
        self._capsule = native.tensor_profile_start()

    def stop(self) -> None:
        """Stops, after which it can be read."""
        native.tensor_profile_stop(self._started())

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __str__(self) -> str:
        return self.table()

    def _row(self, i: int) -> Row:
        def figure(which: int) -> int:
            return native.tensor_profile_figure(self._capsule, i, which)

        return Row(
            native.tensor_profile_name(self._capsule, i),
            bool(figure(native.TENSOR_PROFILE_IS_BACKWARD)),
            figure(native.TENSOR_PROFILE_CALLS),
            figure(native.TENSOR_PROFILE_NANOSECONDS) / 1e9,
            figure(native.TENSOR_PROFILE_OWN_NANOSECONDS) / 1e9,
            figure(native.TENSOR_PROFILE_BYTES),
        )

    def rows(self) -> list[Row]:
        """One for each operation and direction, with the most time of its own first."""
        return [self._row(i) for i in range(native.tensor_profile_count(self._started()))]

    def table(self, row_limit: int = -1) -> str:
        """The rows as text, or the first row_limit of them."""
        lines: list[str] = native.tensor_profile_format(self._started()).splitlines()
        return "\n".join(lines if row_limit < 0 else lines[: row_limit + 1])

    def key_averages(self) -> Self:
        """Itself, so that PyTorch's key_averages().table() works."""
        return self

    def export_chrome_trace(self, path: str | PathLike[str]) -> None:
        """Saves each call in a JSON file that Perfetto opens."""
        native.tensor_profile_save_trace(self._started(), path)
