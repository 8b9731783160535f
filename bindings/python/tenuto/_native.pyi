"""The extension, which has each function and constant of the C header."""

from typing import Any

def __getattr__(name: str) -> Any: ...
