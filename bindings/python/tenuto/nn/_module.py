"""The base of every layer and network. Its parts are plain attributes, which the library is told of when asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from textwrap import indent
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from .. import _native as native
from .._errors import DTypeError
from .._operations import zeros_like
from .._parameters import as_parameter, is_parameter
from .._tensor import Tensor, dtype_and_device
from ._hooks import Hook, HookHandle, call_with_hooks
from ._tree import Node, Tree

if TYPE_CHECKING:
    from .._typing import DTypeLike


class _ParameterType(type):
    def __instancecheck__(cls, value: object) -> bool:
        return is_parameter(value)


if TYPE_CHECKING:

    class Parameter(Tensor):
        def __init__(self, data: Tensor, requires_grad: bool = True) -> None: ...

else:

    class Parameter(metaclass=_ParameterType):
        """A leaf of the same memory, which is one of the parameters of any module that has it as an attribute.

        What it makes is a plain Tensor, for which isinstance(tensor, Parameter) holds.
        """

        def __new__(cls, data: Tensor, requires_grad: bool = True) -> Tensor:
            return as_parameter(data.detach().requires_grad_(requires_grad))

        def __init_subclass__(cls) -> None:
            raise DTypeError("Parameter: it has no subclasses; make a Parameter, and keep the rest in its module")


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class Module(Node):
    """A network or a part of one. Its attributes are modules and Parameters, alone or in lists. Define forward."""

    forward: Callable[..., Any]
    _shown: tuple[str, ...] = ()  # the attributes that repr gives
    _forward_hooks: tuple[Hook, ...] = ()  # it is assigned anew at each change, which compiled functions notice

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if native.tensor_is_building():
            self._watch()
        if self._forward_hooks:
            return call_with_hooks(self, arguments, keywords)
        return self.forward(*arguments, **keywords)

    def __setattr__(self, name: str, value: object) -> None:
        is_lost = is_parameter(vars(self).get(name)) and value is not None and not is_parameter(value)
        if is_lost and name not in self._buffers:
            raise DTypeError(f"{type(self).__name__}: {name} is a parameter, so it takes a Parameter or None")
        super().__setattr__(name, value)

    @property
    def training(self) -> bool:
        """Whether it is training, as it is at first."""
        if native.tensor_is_building():
            self._watch()
        return self.__dict__.get("training", True)

    @training.setter
    def training(self, mode: bool) -> None:
        self.__dict__["training"] = mode

    def __getstate__(self) -> tuple[dict[str, Any], list[Tensor]]:
        return vars(self), [value for value in vars(self).values() if is_parameter(value)]

    def __setstate__(self, state: tuple[dict[str, Any], list[Tensor]]) -> None:
        vars(self).update(state[0])
        for each in state[1]:
            as_parameter(each)

    def __repr__(self) -> str:
        children = "".join(indent(f"({name}): {child!r}\n", "  ") for name, child in self._modules_held())
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown)
        return f"{type(self).__name__}({shown}{children and chr(10) + children})"

    def _compiled_as(self, compiled: Any) -> Module:
        from ._compiled import CompiledModule

        return CompiledModule(compiled)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Sets an attribute that moves with the parameters but is not trained. A persistent one is saved with them."""
        setattr(self, name, tensor)
        self._buffers = {**self._buffers, name: persistent}

    def register_parameter(self, name: str, parameter: Tensor | None) -> None:
        """Sets an attribute, which has to be a Parameter or None."""
        if parameter is not None and not is_parameter(parameter):
            raise DTypeError(f"{type(self).__name__}: {name} takes a Parameter or None, not {type(parameter)}")
        setattr(self, name, parameter)

    def add_module(self, name: str, module: Module | None) -> None:
        """Sets an attribute."""
        setattr(self, name, module)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Has each call run hook(module, arguments) first. What that returns, unless None, is the new arguments."""
        return HookHandle(self, Hook(hook, False, with_kwargs), prepend)

    def register_forward_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Has each call run hook(module, arguments, output) last. What that returns, unless None, is the new output."""
        return HookHandle(self, Hook(hook, True, with_kwargs), prepend)

    # Its parts

    def _modules_held(self) -> list[tuple[str, Module]]:
        return [(name, part) for name, part in self._parts_held() if isinstance(part, Module)]

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules that are its attributes, or are in those that are lists."""
        first: dict[int, tuple[str, Module]] = {}
        for name, child in self._modules_held():
            first.setdefault(id(child), (name, child))
        return iter(first.values())

    def named_modules(self) -> Iterator[tuple[str, Module]]:
        """Itself, and the modules at any depth in it."""
        return iter(Tree(self).named_modules())

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]:
        """Its own parameters and then those of its modules, with names such as "blocks.0.weight"."""
        return Tree(self).named_tensors(native.TENSOR_PARAMETERS)

    def named_buffers(self) -> Iterator[tuple[str, Tensor]]:
        """As named_parameters, for the buffers."""
        return Tree(self).named_tensors(native.TENSOR_BUFFERS | native.TENSOR_UNSAVED_BUFFERS)

    def children(self) -> Iterator[Module]:
        """named_children, without the names."""
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        """named_modules, without the names."""
        return (module for _, module in self.named_modules())

    def parameters(self) -> Iterator[Tensor]:
        """named_parameters, without the names."""
        return (parameter for _, parameter in self.named_parameters())

    def buffers(self) -> Iterator[Tensor]:
        """named_buffers, without the names."""
        return (buffer for _, buffer in self.named_buffers())

    # Changes to all of them

    def apply(self, function: Callable[[Module], object]) -> Self:
        """Calls the function with each module, after those inside that."""
        for child in self.children():
            child.apply(function)
        function(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Sets `training` throughout, which dropout and batch norm heed."""
        if self.training != mode:  # reading it lets a compiled function that sets the mode notice a later change
            self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """train(False)."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freezes the parameters, or lets them learn."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Sets each parameter's gradient to None, or else to zeros."""
        for parameter in self.parameters():
            grad = None if set_to_none else parameter.grad
            parameter.grad = None if grad is None else zeros_like(grad)

    def to(self, *targets: Tensor | DTypeLike, dtype: DTypeLike = None, device: str | None = None) -> Self:
        """Moves its tensors to a device, or its real ones to a dtype. They are replaced, so do this first."""
        dtype, device = dtype_and_device(targets, dtype, device)
        if dtype is not None or device is not None:
            Tree(self).move(dtype, native.SAME_DEVICE if device is None else device)
        return self

    def cpu(self) -> Self:
        """to("cpu")."""
        return self.to("cpu")

    def half(self) -> Self:
        """to("float16")."""
        return self.to("float16")

    def bfloat16(self) -> Self:
        """to("bfloat16")."""
        return self.to("bfloat16")

    def float(self) -> Self:
        """to("float32")."""
        return self.to("float32")

    def double(self) -> Self:
        """to("float64")."""
        return self.to("float64")

    def cuda(self, ordinal: int = 0) -> Self:
        """Moves its tensors to a GPU."""
        return self.to(f"cuda:{ordinal}")

    # State dicts

    def state_dict(self) -> dict[str, Tensor]:
        """The parameters and persistent buffers, under PyTorch's keys. They are detached, and share its memory."""
        return {name: tensor.detach() for name, tensor in Tree(self).named_tensors(native.TENSOR_STATE)}

    def load_state_dict(self, state_dict: Mapping[str, Tensor], strict: bool = True) -> IncompatibleKeys:
        """Copies values in, casting and moving them, or fails and changes nothing. Unless strict, keys may differ."""
        own, given = self.state_dict(), dict(state_dict)
        keys = IncompatibleKeys([key for key in own if key not in given], [key for key in given if key not in own])
        if not strict:
            own = {key: tensor for key, tensor in own.items() if key in given}
            given = {key: given[key] for key in own}
        native.tensor_load_state(own, given)
        return keys
