"""Writes the classes of tenuto.nn that layers.toml describes, and one for each loss: generate_layers.py MODULE."""

import ast
import re
import sys
from collections.abc import Iterator

from bindings import layers
from bindings.layers import Call, Layer
from bindings.python.generate import annotation, default_of
from bindings.python.generate_functional import IMPLICIT_DIM, function_name, is_functional, pytorch_names, takes_inplace
from core.table import table
from core.table.table import Argument, Op, indented

LOSSES = {
    "BCELoss": "binary_cross_entropy",
    "BCEWithLogitsLoss": "binary_cross_entropy_with_logits", "CrossEntropyLoss": "cross_entropy",
    "HuberLoss": "huber_loss", "KLDivLoss": "kl_div", "L1Loss": "l1_loss", "MSELoss": "mse_loss",
    "NLLLoss": "nll_loss", "SmoothL1Loss": "smooth_l1_loss",
}  # fmt: skip
# These bases have a forward with PyTorch's arguments. A recurrent one calls `_run`, which is the table's.
BASES = {
    "GRU": "RNNBase", "LSTM": "RNNBase", "RNN": "RNNBase", "LSTMCell": "LSTMCellBase",
    "TransformerDecoderLayer": "DecoderLayerBase", "TransformerEncoderLayer": "EncoderLayerBase",
}  # fmt: skip
IMPORTS = """from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from .. import _operations as operations
from . import functional
from ._module import Module, Parameter
from ._recurrent import LSTMCellBase, RNNBase
from ._transformer import DecoderLayerBase, EncoderLayerBase

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._tensor import Tensor
    from .._typing import DTypeLike, Ints
    from ._transformer import Activation
"""


def declared(op: Op, argument: Argument) -> str:
    if argument.default == "()":
        return f"{argument.name}: {annotation(op, argument)} | None = None"
    if argument.name == "activation":
        return f"activation: Activation = {argument.default}"
    if op.name in IMPLICIT_DIM:
        return f"{argument.name}: int | None = None"
    own = annotation(op, argument).replace("Operand", "float")
    return f"{argument.name}: {own}" + (f" = {default_of(op, argument)}" if argument.default else "")


def called(call: Call, prefixed: set[str], *more: str) -> str:
    """The names in `prefixed` are attributes."""
    module, names = ("functional", pytorch_names(call.op)) if is_functional(call.op) else ("operations", {})
    listed = []
    for name, node in call.given.items():
        value = re.sub(r"\w+", lambda word: "self." * (word[0] in prefixed) + word[0], ast.unparse(node))
        listed.append(f"{names.get(name, name)}={value}")
    return f"{module}.{function_name(call.op)}({', '.join([*listed, *more])})"


def method(name: str, parameters: list[str], returned: str, body: list[str]) -> Iterator[str]:
    yield from ("", f"def {name}({', '.join(['self', *parameters])}) -> {returned}:", *indented(body or ["pass"]))


def other_parts(layer: Layer) -> Iterator[str]:
    """The statements that make its children, and a recurrent layer's weights."""
    yield from ["from ._attention import MultiheadAttention"] * bool(layer.children)
    for child in layer.children:
        listed = [*map(ast.unparse, child.required), *(f"{k}={ast.unparse(v)}" for k, v in child.optional.items())]
        yield f"self.{child.name} = {child.kind}({', '.join(listed)})"
    if layer.recurrent_weights:
        yield f"self._add_weights({', '.join(map(ast.unparse, layer.recurrent_weights))})"


def layer_class(layer: Layer) -> Iterator[str]:
    op, tensors = layer.forward.op, {each.name for each in layer.tensors}
    parameters = [declared(op, each) for each in layer.arguments]
    kept = [each.name for each in layer.settings] + ["inplace"] * takes_inplace(op)
    parameters += ["inplace: bool = False"] * takes_inplace(op)
    making = [f"self.{name} = {name}" for name in kept]
    for held in layer.tensors:
        value = called(held.initializer, tensors)
        value = f"Parameter({value})" if held.is_parameter else value
        value += f" if {' and '.join(held.switches)} else None" if held.switches else ""
        making.append(
            f"self.{held.name} = {value}" if held.is_parameter else f"self.register_buffer({held.name!r}, {value})"
        )
    making += other_parts(layer)
    if layer.has_parts:
        parameters += ["*", "device: str | None = None", "dtype: DTypeLike = None"]
        making.append("self.to(device=device, dtype=dtype)")
    in_place = ["inplace=self.inplace"] * takes_inplace(op)
    running = [f"output = {called(layer.forward, {'training', 'weights', *kept, *tensors}, *in_place)}"]
    if layer.counter:
        running += [f"if self.training and self.{layer.counter} is not None:", f"    self.{layer.counter} += 1"]
    shown, defaults, returned = [each.name for each in layer.settings], [], "Tensor"
    if layer.variant:
        switch, call = layer.variant.switch, layer.variant.call
        shown.remove(switch.name)
        making += [f"if {switch.name} != {switch.default}:", f"    self._shown += ({switch.name!r},)"]
        running[:0] = [f"if self.{switch.name} != {switch.default}:", f"    return {called(call, {*kept, *tensors})}"]
        defaults, returned = [declared(op, switch)], "Any" if call.op.results else returned  # for older pickles
    yield f"class {layer.name}({BASES.get(layer.name, 'Module')}):"
    yield from indented([repr(op.doc), "", f"_shown: tuple[str, ...] = {tuple(shown)}", *defaults])
    yield from indented([f"{each.name}: Tensor | None" for each in layer.tensors if not each.is_parameter])
    yield from indented(method("__init__", parameters, "None", making))
    if not layer.children:
        tensor = {None: "Tensor", "None": "Tensor | None = None"}
        inputs = [
            f"{each.name}: {tensor[each.default]}" if each.type == "Tensor" else declared(op, each)
            for each in layer.inputs
        ]
        name, returned = ("_run", "tuple[Tensor, ...]") if layer.name in BASES else ("forward", returned)
        yield from indented(method(name, inputs, returned, [*running, "return output"]))


def loss_class(name: str, op: Op) -> Iterator[str]:
    options = op.arguments[2:]
    weights = [each.name for each in options if each.type == "Tensor"]
    parameters = [
        f"{each.name}: Tensor | None = None" if each.name in weights else declared(op, each) for each in options
    ]
    making = [f"self.{each.name} = {each.name}" for each in options if each.name not in weights]
    making += [f"self.register_buffer({each!r}, {each})" for each in weights]
    running = [f"return functional.{op.name}(input, target, {', '.join(f'self.{each.name}' for each in options)})"]
    yield f"class {name}(Module):"
    yield from indented([repr(op.doc), "", *(f"{each}: Tensor | None" for each in weights)])
    yield from indented(method("__init__", parameters, "None", making))
    yield from indented(method("forward", ["input: Tensor", "target: Tensor"], "Tensor", running))


def module(described: list[Layer]) -> Iterator[str]:
    yield f'"""{table.BANNER}"""\n\n{IMPORTS}'
    yield f"__all__ = {[*(layer.name for layer in described), *LOSSES]}"
    for layer in described:
        yield from ("", "", *layer_class(layer))
    for name, operation in LOSSES.items():
        yield from ("", "", *loss_class(name, layers.OPS[operation]))


if __name__ == "__main__":
    table.write(sys.argv[1], module(layers.load()))
