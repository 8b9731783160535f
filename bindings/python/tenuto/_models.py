"""Pretrained models."""

from __future__ import annotations

from . import _native as native
from ._creation import asarray
from ._errors import ArgumentError, MissingFileError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Callable, Iterable, Sequence

    from ._tensor import Tensor
    from ._typing import DTypeLike

    Source = str | os.PathLike[str]

__all__ = ["Embedder", "Tokenizer", "progress"]

_SETTINGS = ["modules.json", "tokenizer.json", "*config*.json"]
_WEIGHTS = ["model*.safetensors", "model.safetensors.index.json", "*/model.safetensors"]
_ONNX = ["model.onnx*", "onnx/model.onnx*"]


def _loaded(source: Source, load: Callable[[], object], *downloads: list[str]) -> object:
    """The library opens no connection. Where it asks for a download, huggingface_hub makes it if that is installed.

    Each download is some patterns. They come one at a time, so that a model is refused before its weights are fetched.
    """
    for files in downloads:
        try:
            return load()
        except MissingFileError as missing:
            from importlib import import_module, util

            is_name = isinstance(source, str) and str(missing).endswith(f"hf download {source}")
            lacks_weights = ".safetensors;" in str(missing)
            if not is_name or not util.find_spec("huggingface_hub") or (files is _WEIGHTS and not lacks_weights):
                raise
            try:
                import_module("huggingface_hub").snapshot_download(source, allow_patterns=files)
            except Exception as cause:
                raise missing from cause
    return load()


def _options(
    add_special_tokens: bool, split_special_tokens: bool, max_length: int | None, truncation: bool
) -> tuple[int, int]:
    if max_length == 0:
        raise ArgumentError("encode: the max_length is 0; for no limit, pass truncation=False")
    flags = 0 if add_special_tokens else native.TENSOR_ENCODE_BARE
    flags |= native.TENSOR_ENCODE_PLAIN if split_special_tokens else 0
    flags |= 0 if truncation else native.TENSOR_ENCODE_WHOLE
    return max_length or 0, flags


class progress:  # noqa: N801
    """Inside this context, the thread's long calls on models call `report(task, done, total)`.

    An exception that it raises cancels the call and goes on from there, as Ctrl-C does.
    """

    __module__ = "tenuto"

    def __init__(self, report: Callable[[str, int, int], object]) -> None:
        if not callable(report):
            raise TypeError(f"progress: expected a function, not {type(report)!r}")
        self._report = report
        self._outer: list[object] = []

    def __enter__(self) -> None:
        self._outer.append(native.exchange_progress(self._report))

    def __exit__(self, *exception: object) -> None:
        native.exchange_progress(self._outer.pop())


class Tokenizer:
    """Turns text into the ids of a model's tokens, and back. Any number of threads may use one."""

    __module__ = "tenuto"
    _handle: object

    def __init__(self) -> None:
        raise TypeError("a Tokenizer comes from Tokenizer.load(source)")

    @classmethod
    def load(cls, source: Source) -> Tokenizer:
        """From a tokenizer.json, a GGUF file, a folder or a Hugging Face name."""
        self = cls.__new__(cls)
        self._handle = _loaded(source, lambda: native.tensor_tokenizer_load(source), ["tokenizer.json"])
        return self

    def encode(
        self,
        text: str,
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
        max_length: int | None = None,
        truncation: bool = True,
    ) -> list[int]:
        """The ids, among the special tokens that the file asks for, cut to `max_length` or else as the file says.

        With `split_special_tokens` the text cannot spell a special token.
        """
        options = _options(add_special_tokens, split_special_tokens, max_length, truncation)
        ids: list[int] = native.tensor_tokenizer_encode(self._handle, text, *options).tolist()
        return ids

    def encode_batch(
        self,
        texts: Iterable[str],
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
        max_length: int | None = None,
        truncation: bool = True,
    ) -> tuple[Tensor, Tensor]:
        """The padded ids, and a mask that is 0 for padding. Both are int64 of [texts, tokens]."""
        options = _options(add_special_tokens, split_special_tokens, max_length, truncation)
        ids, mask = native.tensor_tokenizer_encode_batch(self._handle, texts, *options)
        return ids, mask

    def decode(self, ids: Sequence[int] | Tensor, *, skip_special_tokens: bool = True) -> str:
        """The text of one sequence of ids."""
        text: str = native.tensor_tokenizer_decode(self._handle, asarray(ids), skip_special_tokens)
        return text

    def token_to_id(self, token: str) -> int:
        """Raises OutOfRangeError if the vocabulary has no such token."""
        found: int = native.tensor_tokenizer_token_to_id(self._handle, token)
        return found

    def id_to_token(self, id: int) -> str:
        """As the vocabulary spells it."""
        token: str = native.tensor_tokenizer_id_to_token(self._handle, id)
        return token

    def __len__(self) -> int:
        """One more than the largest id."""
        return native.tensor_tokenizer_size(self._handle)


class Embedder:
    """A sentence-transformers model, which gives a vector for each text. Any number of threads may use one."""

    __module__ = "tenuto"
    _handle: object

    def __init__(self) -> None:
        raise TypeError("an Embedder comes from Embedder.load(source)")

    @classmethod
    def load(cls, source: Source, *, device: str | None = None, weights: DTypeLike = None) -> Embedder:
        """From a folder, its ONNX file or a Hugging Face name. `weights` is a dtype for its matrices, as "q8_0"."""
        self = cls.__new__(cls)

        def from_safetensors() -> object:
            return _loaded(source, lambda: native.tensor_embedder_load(source, device, weights), _SETTINGS, _WEIGHTS)

        self._handle = _loaded(source, from_safetensors, _ONNX)
        return self

    def embed(self, texts: Iterable[str]) -> Tensor:
        """float32 of [texts, width], pooled and normalised as the folder says."""
        return native.tensor_embedder_embed(self._handle, texts)

    @property
    def width(self) -> int:
        """The length of its vectors."""
        return native.tensor_embedder_width(self._handle)

    @property
    def max_length(self) -> int:
        """How many tokens of a text it reads."""
        return native.tensor_embedder_max_length(self._handle)
