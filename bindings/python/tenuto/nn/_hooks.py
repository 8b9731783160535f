"""Functions that run before and after a module's forward."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self
from weakref import ref

from .._errors import DTypeError

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._module import Module


@dataclass(frozen=True, eq=False)
class Hook:
    function: Callable[..., Any]
    is_after: bool
    with_kwargs: bool


class HookHandle:
    """What registering a hook on a module returns. As a context manager, it removes the hook at the end."""

    def __init__(self, module: Module, hook: Hook, is_first: bool) -> None:
        if not callable(hook.function):
            raise DTypeError(f"{type(module).__name__}: a hook has to be callable, unlike {type(hook.function)}")
        self._module, self._hook = ref(module), ref(hook)
        module._forward_hooks = (hook, *module._forward_hooks) if is_first else (*module._forward_hooks, hook)

    def remove(self) -> None:
        """Takes the hook off its module."""
        if (module := self._module()) is not None and (hook := self._hook()) in module._forward_hooks:
            module._forward_hooks = tuple(each for each in module._forward_hooks if each is not hook)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def call_with_hooks(module: Module, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    for hook in module._forward_hooks:
        if hook.is_after:
            continue
        if hook.with_kwargs:
            arguments, keywords = hook.function(module, arguments, keywords) or (arguments, keywords)
        elif (changed := hook.function(module, arguments)) is not None:
            arguments = changed if isinstance(changed, tuple) else (changed,)
    output = module.forward(*arguments, **keywords)
    for hook in module._forward_hooks:
        given = (arguments, keywords) if hook.with_kwargs else (arguments,)
        if hook.is_after and (changed := hook.function(module, *given, output)) is not None:
            output = changed
    return output
