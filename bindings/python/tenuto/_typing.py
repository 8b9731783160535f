"""Names for annotations. Only a type checker imports this module."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

from ._base import Base
from ._dtypes import DType


class Array(Protocol):
    """Anything with the buffer protocol, such as a NumPy array."""

    def __buffer__(self, flags: int, /) -> memoryview: ...


Number: TypeAlias = bool | int | float | complex
Operand: TypeAlias = Base | Number | Array
Shape: TypeAlias = int | Sequence[int]
Axes: TypeAlias = int | Sequence[int] | None
DTypeLike: TypeAlias = DType | str | None
