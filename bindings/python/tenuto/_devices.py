"""The names of devices."""

from __future__ import annotations

from . import _native as native
from ._errors import DeviceError


class Device(str):
    """A name such as "cpu" or "cuda:1", which also has the two attributes of PyTorch's device."""

    __slots__ = ()

    def __new__(cls, type: str | int, index: int | None = None) -> Device:
        name = f"cuda:{type}" if isinstance(type, int) else str(type) if index is None else f"{type}:{index}"
        if not native.tensor_is_device_name(name):
            raise DeviceError(f'device: {name!r} is none of "cpu", "cuda" and "cuda:N"')
        return super().__new__(cls, name)

    @property
    def type(self) -> str:
        """Either "cpu" or "cuda"."""
        return self.partition(":")[0]

    @property
    def index(self) -> int | None:  # type: ignore[override]
        """The number of the GPU, if the name has one."""
        return int(number) if (number := self.partition(":")[2]) else None


class _Known(dict[str, Device]):
    def __missing__(self, name: str) -> Device:
        return self.setdefault(name, Device(name))


named_device = _Known().__getitem__
