"""Language models."""

from __future__ import annotations

from . import _native as native
from ._creation import asarray
from ._errors import ArgumentError, DTypeError
from ._models import _SETTINGS, _WEIGHTS, Tokenizer, _loaded
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import Any, TypedDict, Unpack, overload

    from ._models import Source
    from ._typing import DTypeLike

    Messages = Sequence[Mapping[str, str]]
    Ids = Sequence[int] | Tensor

    class Options(TypedDict, total=False):
        max_tokens: int | None
        stop: str | Iterable[str] | None
        ignore_end: bool
        repetition_penalty: float
        frequency_penalty: float
        presence_penalty: float
        penalty_window: int
        top_k: int
        temperature: float
        top_p: float
        min_p: float
        seed: int | None
        enable_thinking: bool | None


__all__ = ["LanguageModel", "TextStream"]

_CHAT_FILES = ["chat_template.*", "special_tokens_map.json"]


def _is_chat(prompt: Any) -> bool:
    return isinstance(prompt, list | tuple) and bool(prompt) and hasattr(prompt[0], "keys")


def _is_batch(prompts: Any) -> bool:
    if not isinstance(prompts, list | tuple):
        return getattr(prompts, "ndim", 1) > 1
    return not prompts or isinstance(prompts[0], str | list | tuple) or getattr(prompts[0], "ndim", 0) > 0


def _texts(messages: Messages) -> list[str]:
    if isinstance(messages, str) or not all(hasattr(each, "keys") for each in messages):
        raise DTypeError("chat: expected a list of messages, each a dict of a role and a content")
    for i, message in enumerate(messages):
        if message.keys() != {"role", "content"}:
            raise ArgumentError(f"chat: message {i} has {list(message)}, and has to have just a role and a content")
    return [message[key] for message in messages for key in ("role", "content")]


def _chat_flags(enable_thinking: bool | None) -> int:
    if enable_thinking is None:
        return 0
    return native.TENSOR_CHAT_THINKING if enable_thinking else native.TENSOR_CHAT_NO_THINKING


def _generation(model: object, prompts: Iterable[Any], are_chats: bool, options: Mapping[str, Any]) -> object:
    generation, numbers = native.tensor_generation_new(model), dict(options)
    stop, seed = numbers.pop("stop", None), numbers.pop("seed", None)
    flags = _chat_flags(numbers.pop("enable_thinking", None))
    for text in [stop] if isinstance(stop, str) else stop or ():
        native.tensor_generation_stop_at(generation, text)
    if seed is not None:
        native.tensor_generation_seed(generation, seed.__index__() % 2**64)
    for name, value in numbers.items():
        if value is not None:
            native.tensor_generation_set(generation, name, value)
    for prompt in prompts:
        if are_chats or _is_chat(prompt):
            native.tensor_generation_add_chat(generation, _texts(prompt), flags)
        elif isinstance(prompt, str | bytes):
            native.tensor_generation_add_text(generation, prompt)
        else:
            native.tensor_generation_add_ids(generation, asarray(prompt))
    return generation


class TextStream:
    """An iterator over the pieces of a text as a model writes it. Each piece is whole characters, and is not empty."""

    __module__ = "tenuto"

    def __init__(self, generation: object) -> None:
        self._generation = generation

    def __iter__(self) -> TextStream:
        return self

    def __next__(self) -> str:
        while not self.finish_reason:
            native.tensor_generation_step(self._generation)
            piece: str = native.tensor_generation_piece(self._generation, 0)
            if piece:
                return piece
        raise StopIteration

    @property
    def text(self) -> str:
        """All the pieces so far."""
        text: str = native.tensor_generation_text(self._generation, 0)
        return text

    @property
    def ids(self) -> list[int]:
        """The tokens that have been chosen, the one that ended the text included."""
        ids: list[int] = native.tensor_generation_ids(self._generation, 0).tolist()
        return ids

    @property
    def finish_reason(self) -> str | None:
        """None at first; then "end", "stop", or "length" for max_tokens or a full context."""
        reason: str = native.tensor_generation_finish_reason(self._generation, 0)
        return reason or None


class LanguageModel:
    """GPT-2, Llama, Qwen 2 or 3, or Gemma 3's text. Any number of threads may use one.

    The options of generate, chat and stream, with their defaults, are max_tokens=None, stop=None, ignore_end=False,
    repetition_penalty=1, frequency_penalty=0, presence_penalty=0, penalty_window=0, top_k=40, temperature=0.8,
    top_p=0.95, min_p=0.05, seed=None and enable_thinking=None.
    """

    __module__ = "tenuto"
    _handle: object
    tokenizer: Tokenizer

    def __init__(self) -> None:
        raise TypeError("a LanguageModel comes from LanguageModel.load(source)")

    @classmethod
    def load(
        cls,
        source: Source,
        *,
        device: str | None = None,
        weights: DTypeLike = None,
        cache: DTypeLike = None,
        mmap: bool = False,
        chat: bool = True,
    ) -> LanguageModel:
        """From a GGUF file, a folder or a Hugging Face name.

        `weights` is a dtype for its matrices, such as "q8_0", and `cache` one for the keys and values. Without `chat`,
        a model loads even if its chat template is not supported.
        """
        flags = (native.TENSOR_LANGUAGE_MAPPED if mmap else 0) | (0 if chat else native.TENSOR_LANGUAGE_NO_CHAT)
        self = cls.__new__(cls)
        self._handle = _loaded(
            source,
            lambda: native.tensor_language_model_load(source, device, weights, cache, flags),
            _SETTINGS + _CHAT_FILES,
            _WEIGHTS,
        )
        self.tokenizer = Tokenizer.__new__(Tokenizer)
        self.tokenizer._handle = native.tensor_language_model_tokenizer(self._handle)
        return self

    def _run(self, given: Any, are_chats: bool, options: Mapping[str, Any]) -> Any:
        prompts = given if _is_batch(given) else [given]
        generation = _generation(self._handle, prompts, are_chats, options)
        native.tensor_generation_run(generation)
        texts = [native.tensor_generation_text(generation, i) for i in range(len(prompts))]
        return texts if prompts is given else texts[0]

    if TYPE_CHECKING:

        @overload
        def generate(self, prompt: str | Ids, **options: Unpack[Options]) -> str: ...
        @overload
        def generate(self, prompt: list[str] | list[list[int]], **options: Unpack[Options]) -> list[str]: ...

    def generate(self, prompt: Any, **options: Unpack[Options]) -> Any:
        """The continuation of a text or of some ids. A list of prompts is run as a batch, and gives a list."""
        return self._run(prompt, False, options)

    if TYPE_CHECKING:

        @overload
        def chat(self, messages: Messages, **options: Unpack[Options]) -> str: ...
        @overload
        def chat(self, messages: Sequence[Messages], **options: Unpack[Options]) -> list[str]: ...

    def chat(self, messages: Any, **options: Unpack[Options]) -> Any:
        """The answer to a list of {"role": ..., "content": ...}. A list of such lists is a batch, and gives a list."""
        return self._run(messages if len(messages) else [messages], True, options)

    def stream(self, prompt: str | Ids | Messages, **options: Unpack[Options]) -> TextStream:
        """What generate or chat would give for one prompt, piece by piece."""
        return TextStream(_generation(self._handle, [prompt], False, options))

    def logits(self, ids: Ids | Sequence[Ids]) -> Tensor:
        """Those of the token after each id: float32 of [tokens, vocabulary], or of [texts, tokens, vocabulary]."""
        return native.tensor_language_model_logits(self._handle, asarray(ids))

    def encode_chat(self, messages: Messages, *, enable_thinking: bool | None = None) -> list[int]:
        """The prompt that chat makes of the messages."""
        flags = _chat_flags(enable_thinking)
        ids: list[int] = native.tensor_language_model_encode_chat(self._handle, _texts(messages), flags).tolist()
        return ids

    def save(self, path: Source, recipe: str = "F16") -> None:
        """Writes it as a GGUF file. The recipe is a name of llama-quantize's, such as "Q8_0" or "Q4_K_M"."""
        native.tensor_language_model_save(self._handle, path, recipe)

    def forget(self) -> None:
        """Frees the caches that it keeps of its latest sequences, for prompts that start as they did."""
        native.tensor_language_model_forget(self._handle)

    @property
    def context_length(self) -> int:
        """How many tokens a prompt and its continuation may have together."""
        return native.tensor_language_model_context_length(self._handle)
