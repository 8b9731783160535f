"""Derivatives of a function of real tensors, which takes a tensor or several and gives a tensor or a tuple.

With create_graph the results are recorded, and can be differentiated in turn. With strict, an output that does not
depend on an input is an error, and else gives zeros.
"""

from __future__ import annotations

from .. import _native as native
from .._errors import ArgumentError, DTypeError
from .._recording import enable_grad, pass_flags
from .._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

__all__ = ["hessian", "jacobian", "jvp"]
__dir__ = __all__.copy


def _listed(name: str, what: str, tensors: Any) -> tuple[Tensor, ...]:
    listed = tensors if isinstance(tensors, tuple) else (tensors,)
    for each in listed:
        if not isinstance(each, Tensor):
            raise DTypeError(f"{name}: {what} are a tensor or a tuple of tensors, not {type(each).__name__}")
    return listed


def _like(model: Any, items: Iterable[Any]) -> Any:
    return tuple(items) if isinstance(model, tuple) else next(iter(items))


def _call(name: str, func: Callable[..., Any], inputs: Any, create_graph: bool) -> tuple[list[Tensor], Any]:
    """Gives the function a variable of its own for each input, even where two are one tensor."""
    with enable_grad():
        variables = [
            each.clone() if create_graph and each.requires_grad else each.detach().clone().requires_grad_()
            for each in _listed(name, "the inputs", inputs)
        ]
        return variables, func(*variables)


def _flags(create_graph: bool, strict: bool) -> int:
    return pass_flags(False, create_graph) | (0 if strict else native.TAPE_ALLOW_UNUSED)


def jacobian(func: Callable[..., Any], inputs: Any, create_graph: bool = False, strict: bool = False) -> Any:
    """The derivative of each output by each input, with the output's axes and then the input's.

    It takes a backward pass for each element of the outputs.
    """
    variables, outputs = _call("jacobian", func, inputs, create_graph)
    flags, listed = _flags(create_graph, strict), _listed("jacobian", "the outputs", outputs)
    return _like(outputs, (_like(inputs, native.tape_jacobian(each, variables, flags)) for each in listed))


def hessian(func: Callable[..., Any], inputs: Any, create_graph: bool = False, strict: bool = False) -> Any:
    """The second derivatives of a function that gives one number, by each pair of inputs."""
    variables, output = _call("hessian", func, inputs, create_graph)
    blocks, count = native.tape_hessian(output, variables, _flags(create_graph, strict)), len(variables)
    return _like(inputs, (_like(inputs, blocks[i * count : (i + 1) * count]) for i in range(count)))


def jvp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The outputs, and how fast they change as the inputs move along v, which a single number can do without."""
    variables, outputs = _call("jvp", func, inputs, create_graph)
    if v is None and [each.numel() for each in variables] != [1]:
        raise ArgumentError("jvp: v can be left out only for one input of one element")
    tangents = (variables[0].detach().clone().fill_(1),) if v is None else _listed("jvp", "the tangents", v)
    flags, listed = _flags(create_graph, strict), _listed("jvp", "the outputs", outputs)
    products = [native.tape_jvp(each, variables, tangents, flags) for each in listed]
    return _like(outputs, listed if create_graph else [each.detach() for each in listed]), _like(outputs, products)
