"""Gradients beyond Tensor.backward: of chosen inputs, from several outputs, and of operations of your own."""

from __future__ import annotations

from .. import _native as native
from .._errors import TapeError
from .._recording import no_grad, pass_flags
from .._tensor import Tensor
from . import functional

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, ClassVar

__all__ = ["Context", "Function", "backward", "functional", "grad"]
__dir__ = __all__.copy


def _listed(tensors: Any) -> Any:
    return (tensors,) if isinstance(tensors, Tensor) else tensors


def _differentiate(outputs: Any, upstreams: Any, inputs: Any, flags: int) -> Any:
    outputs = _listed(outputs)
    if upstreams is None and hasattr(outputs, "__iter__"):
        outputs = tuple(outputs)
        upstreams = [None] * len(outputs)
    return native.differentiate(outputs, _listed(upstreams), _listed(inputs), flags)


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Tensor | Iterable[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    allow_unused: bool | None = None,
) -> tuple[Tensor | Any, ...]:
    """The gradient of the outputs for each input. It changes no leaf's grad.

    grad_outputs are the outputs' own gradients, which only single real numbers can do without. retain_graph keeps the
    saved values for another pass, and create_graph records the pass, for higher derivatives. An input that went into
    no output is an error, or with allow_unused gets None.
    """
    flags = pass_flags(retain_graph, create_graph) | (native.TAPE_ALLOW_UNUSED if allow_unused else 0)
    return _differentiate(outputs, grad_outputs, [None] if inputs is None else inputs, flags)


def backward(
    tensors: Tensor | Iterable[Tensor],
    grad_tensors: Tensor | Iterable[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """As Tensor.backward, for several outputs in one pass."""
    _differentiate(tensors, grad_tensors, None, pass_flags(retain_graph, create_graph))


class Context:
    """What a Function's forward leaves for its backward. Set any attribute on it for what is not a tensor."""

    __slots__ = ("__dict__", "__weakref__", "_constant_outputs", "needs_input_grad", "saved_tensors")

    def __init__(self, needs_input_grad: tuple[bool, ...], saved_tensors: tuple[Any, ...] = ()) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors = saved_tensors
        self._constant_outputs: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps tensors as saved_tensors. The pass checks that nothing wrote to them, and then frees them."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Leaves outputs off the tape. Like those of integers, they get None for a gradient."""
        self._constant_outputs = outputs

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


class Function:
    """An operation with its own gradient. Give a subclass two static methods, and call its apply.

    forward(ctx, *inputs) runs with the tape paused, and returns a tensor or a tuple. backward(ctx, *grads) gets a
    gradient for each output, which is its own to change, and returns one, or None, for each input. Or forward(*inputs)
    takes no context, and a third method setup_context(ctx, inputs, output) fills it.
    """

    forward: ClassVar[Callable[..., Any]]
    backward: ClassVar[Callable[..., Any]]

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        """Runs forward, and records that its gradient comes from backward."""
        if not hasattr(cls, "forward"):
            raise TapeError(f"{cls.__name__}: it has no forward")
        tensors = [each if isinstance(each, Tensor) else None for each in inputs]
        context = Context(tuple(each is not None and each.requires_grad for each in tensors))
        with no_grad():
            if hasattr(cls, "setup_context"):
                returned = cls.forward(*inputs)
                cls.setup_context(context, inputs, returned)
            else:
                returned = cls.forward(context, *inputs)

        outputs = list(returned) if isinstance(returned, tuple) else [returned]
        constants = [*map(id, context._constant_outputs)]
        places = [i for i, each in enumerate(outputs) if isinstance(each, Tensor) and id(each) not in constants]
        if places:
            step = _Step(cls, vars(context), places, len(outputs))
            recorded = [outputs[i] for i in places]
            results = native.record(cls.__name__, tensors, recorded, context.saved_tensors, step)
            for i, result in zip(places, results, strict=True):
                outputs[i] = result
        return tuple(outputs) if isinstance(returned, tuple) else outputs[0]


class _Step:
    """What the tape calls. It holds none of the saved tensors, so that a pass can free them."""

    def __init__(self, function: type[Function], attributes: dict[str, Any], places: list[int], count: int) -> None:
        self.function, self.attributes, self.places, self.count = function, attributes, places, count

    def __call__(self, saved: tuple[Any, ...], recorded_grads: tuple[Any, ...], needed: bytes) -> tuple[Any, ...]:
        name = self.function.__name__
        if not hasattr(self.function, "backward"):
            raise TapeError(f"{name}: it has no backward")
        context = Context(tuple(map(bool, needed)), saved)
        context.__dict__ = self.attributes
        grads = [None] * self.count
        for i, each in zip(self.places, recorded_grads, strict=True):
            grads[i] = each
        returned = self.function.backward(context, *grads)
        results = tuple(returned) if isinstance(returned, tuple | list) else (returned,)
        # As in PyTorch, there may be a None for each optional input that was left out.
        if len(results) < len(needed) or any(each is not None for each in results[len(needed) :]):
            raise TapeError(f"{name}: backward returned {len(results)} gradients for {len(needed)} inputs")
        return results
