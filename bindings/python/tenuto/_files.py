"""Files of tensors: safetensors, GGUF, npy and npz."""

from __future__ import annotations

from . import _native as native
from ._creation import asarray
from ._dtypes import BY_CONSTANT, DType
from ._errors import DTypeError, Error
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from os import PathLike
    from typing import Any, Literal

    Path = str | bytes | PathLike[str] | PathLike[bytes]

__all__ = ["ListedTensor", "list_tensors", "load", "load_bytes", "load_metadata", "save"]


def _as_names(operation: str, names: Iterable[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    if isinstance(names, (str, bytes)) or not hasattr(names, "__iter__"):
        raise DTypeError(f"{operation}: expected a list of names, not {type(names)}")
    return tuple(names)


def _names_in(file: object) -> list[str]:
    return [native.tensor_file_name(file, i) for i in range(native.tensor_file_count(file))]


def _take_tensors(file: object, may_be_lone: bool) -> Any:
    tensors = {name: native.tensor_file_tensor(file, name) for name in _names_in(file)}
    return tensors[""] if may_be_lone and list(tensors) == [""] else tensors


def load(path: Path, device: str | None = None, *, names: Iterable[str] | None = None, mmap: bool = False) -> Any:
    """A file's tensors as a dict in their order, or the lone tensor of an npy file or of save(tensor, path).

    The content tells the format. With names, the dict has only those, whatever else the file holds. With mmap a large
    file is mapped, not read, and then nothing may change it in place while its tensors live.
    """
    flags = native.TENSOR_LOAD_MAPPED if mmap else 0
    return _take_tensors(native.tensor_file_load(path, _as_names("load", names), device, flags), names is None)


def load_bytes(data: Any, device: str | None = None, *, names: Iterable[str] | None = None) -> Any:
    """As load, for a file that is in bytes or another buffer. The tensors are copies."""
    try:
        buffer = memoryview(data).cast("B") if memoryview(data).nbytes else b""
    except TypeError:
        raise DTypeError(f"load_bytes: expected bytes or another contiguous buffer, not {type(data)}") from None
    file = native.tensor_file_load_bytes(buffer, _as_names("load_bytes", names), device, 0)
    return _take_tensors(file, names is None)


class ListedTensor(tuple["DType | str", tuple[int, ...]]):
    """The pair of a dtype and a shape that list_tensors gives."""

    __slots__ = ()
    __module__ = "tenuto"

    @property
    def dtype(self) -> DType | str:
        """For a tensor that cannot be loaded it is the file's own word, such as "F6_E2M3"."""
        return self[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self[1]

    @property
    def is_loadable(self) -> bool:
        """Whether load can give it."""
        return isinstance(self[0], DType)


def _listed_at(file: object, index: int) -> ListedTensor:
    dtype = native.tensor_file_listed_dtype(file, index)
    if native.tensor_file_is_loadable(file, index):
        dtype = next(each for each in BY_CONSTANT.values() if each.name == dtype)
    return ListedTensor((dtype, tuple(native.tensor_file_listed_shape(file, index).tolist())))


def list_tensors(path: Path) -> dict[str, ListedTensor]:
    """The dtype and shape of each of a file's tensors, even of those that cannot be loaded. It reads no values."""
    file = native.tensor_file_load(path, None, None, native.TENSOR_LOAD_LIST_ONLY)
    return {name: _listed_at(file, i) for i, name in enumerate(_names_in(file))}


def _value_of(file: object, value: int, typed: bool) -> Any:
    kind = native.tensor_file_kind(file, value)
    if kind == native.TENSOR_VALUE_TEXT:
        return native.tensor_file_text(file, value)
    if kind == native.TENSOR_VALUE_NUMBERS:
        numbers = native.tensor_file_numbers(file, value)
        return numbers if typed else numbers.tolist()
    first, count = native.tensor_file_first_item(file, value), native.tensor_file_item_count(file, value)
    return [_value_of(file, item, typed) for item in range(first, first + count)]


def load_metadata(path: Path, *, typed: bool = False) -> dict[str, Any]:
    """A file's metadata, as strings, numbers and lists. With typed, numbers are tensors, whose dtypes save keeps."""
    file = native.tensor_file_load(path, None, None, native.TENSOR_LOAD_METADATA_ONLY)
    keys = [native.tensor_file_key(file, i) for i in range(native.tensor_file_key_count(file))]
    return {key: _value_of(file, native.tensor_file_value(file, key), typed) for key in keys}


def _is_number(data: Any) -> bool:
    return isinstance(data, (int, float)) and not hasattr(data, "dtype")  # NumPy's float64 is a float


def _set_value(file: object, value: int, data: Any) -> None:
    is_list = isinstance(data, (list, tuple))
    if isinstance(data, (str, bytes)):
        native.tensor_file_set_text(
            file, value, data.encode(errors="surrogateescape") if isinstance(data, str) else data
        )
    elif _is_number(data) or (is_list and data and all(map(_is_number, data))):
        native.tensor_file_set_numbers(file, value, data, True)
    elif is_list:
        for item, each in enumerate(data, native.tensor_file_set_list(file, value, len(data))):
            _set_value(file, item, each)
    else:
        native.tensor_file_set_numbers(file, value, asarray(data), False)


def _add_key(file: object, key: str, data: Any) -> None:
    _set_value(file, native.tensor_file_add_key(file, key), data)


def _add_tensor(file: object, name: str, data: Any) -> None:
    native.tensor_file_add(file, name, asarray(data))


def save(
    data: Tensor | Mapping[str, Any],
    path: Path,
    *,
    metadata: Mapping[str, Any] | None = None,
    format: Literal["safetensors", "sharded", "gguf", "npy", "npz"] | None = None,
    version: int | None = None,
    shard_bytes: int | None = None,
    compress: bool = False,
    big_endian: bool = False,
) -> None:
    """Writes a tensor, or a dict of them, in the format that is given or that the suffix names.

    An existing file is replaced only once the new one is whole.
    """
    if isinstance(data, (str, bytes)) or hasattr(data, "__fspath__"):
        raise DTypeError("save: the tensors come first, and then the path")
    if not (metadata is None or hasattr(metadata, "items")):
        raise DTypeError(f"save: expected a dict of metadata, not {type(metadata)}")
    tensors = data if hasattr(data, "items") else {"": data}
    file = native.tensor_file_new()
    for kind, entries, add in (("tensor", tensors, _add_tensor), ("key", metadata or {}, _add_key)):
        for name, each in entries.items():
            if not isinstance(name, str):
                raise DTypeError(f"save: the {kind} {name!r} is not named by a string")
            try:
                add(file, name, each)
            except Error as error:
                raise type(error)(f'save: {kind} "{name}": {str(error).partition(": ")[2]}') from None
    flags = native.TENSOR_SAVE_COMPRESSED * bool(compress) | native.TENSOR_SAVE_BIG_ENDIAN * bool(big_endian)
    native.tensor_file_save(file, path, format, version or 0, shard_bytes or 0, flags)
