"""Reads layers.toml, from which each binding's layers are generated, so that all have the same keys and initializers.

An entry has the `arguments` that make a layer, written as an operation's are. Its `parameters` and `buffers` are each a
call of an operation, after any switches that it needs, as in "affine and ones(size)". Its `forward` is a call too: the
input goes first, and any other argument that is left out gets the tensor, the setting or the mode `training` of the
same name. A `counter` is a buffer that counts the batches of training. An entry whose name ends in Nd stands for three.

`inputs` are what forward takes, if not just one. A `variant` is the call that it makes instead, if the argument of that
name does not have its default. Where that call has several results, a language with static types has no such argument,
and a method forward_with_indices.

A layer with `children` makes each by a call of another layer, with that one's arguments in order, and its operation's
`weights` are their parameters. A recurrent layer's come from each binding's helper, which gets `recurrent_weights`.
"""

import ast
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from core.table import table
from core.table.table import Argument, Op

OPS = {op.name: op for op in table.load()}


@dataclass(frozen=True)
class Call:
    op: Op
    given: dict[str, ast.expr]  # by the names of the operation's arguments


@dataclass(frozen=True)
class Held:
    """A parameter or a buffer."""

    name: str
    is_parameter: bool
    switches: list[str]
    initializer: Call


@dataclass(frozen=True)
class Variant:
    switch: Argument
    call: Call


@dataclass(frozen=True)
class Child:
    name: str
    kind: str  # the name of its class
    required: list[ast.expr]
    optional: dict[str, ast.expr]


@dataclass(frozen=True)
class Layer:
    name: str
    arguments: tuple[Argument, ...]
    tensors: list[Held]
    forward: Call
    counter: str | None
    inputs: tuple[Argument, ...]
    variant: Variant | None
    children: list[Child]
    recurrent_weights: list[ast.expr]

    @property
    def has_parts(self) -> bool:
        return bool(self.tensors or self.children or self.recurrent_weights)

    @property
    def with_static_types(self) -> "Layer":
        if not self.variant or not self.variant.call.op.results:
            return self
        return replace(self, arguments=tuple(each for each in self.arguments if each != self.variant.switch))

    @property
    def required(self) -> list[Argument]:
        return [each for each in self.arguments if each.default is None]

    @property
    def optional(self) -> list[Argument]:
        return [each for each in self.arguments if each.default is not None]

    @property
    def settings(self) -> list[Argument]:
        """The arguments that it keeps. The switch `bias` gives way to the tensor."""
        return [each for each in self.arguments if not self.held(each.name)]

    def held(self, name: str) -> Held | None:
        return next((each for each in self.tensors if each.name == name), None)


def _call(node: ast.expr) -> Call:
    assert isinstance(node, ast.Call)
    op = OPS[ast.unparse(node.func)]
    given = dict(zip((each.name for each in op.arguments), node.args, strict=False))
    return Call(op, given | {str(each.arg): each.value for each in node.keywords})


def _held(name: str, is_parameter: bool, source: str) -> Held:
    node = ast.parse(source, mode="eval").body
    *switches, call = node.values if isinstance(node, ast.BoolOp) else [node]
    return Held(name, is_parameter, [ast.unparse(each) for each in switches], _call(call))


def _completed(source: str, input: Argument, known: set[str]) -> Call:
    call = _call(ast.parse(source, mode="eval").body)
    first, *others = (each.name for each in call.op.arguments)
    given: dict[str, ast.expr] = {
        first: ast.Name(input.name),
        **{each: ast.Name(each) for each in others if each in known},
    }
    return Call(call.op, given | call.given)


def _child(name: str, source: str) -> Child:
    node = ast.parse(source, mode="eval").body
    assert isinstance(node, ast.Call)
    return Child(name, ast.unparse(node.func), node.args, {str(each.arg): each.value for each in node.keywords})


def _layer(name: str, arguments: tuple[Argument, ...], entry: dict[str, Any]) -> Layer:
    tensors = [
        _held(key, kind == "parameters", source)
        for kind in ("parameters", "buffers")
        for key, source in entry.get(kind, {}).items()
    ]
    inputs = table.parse_arguments(entry.get("inputs", "input"))
    known = {"training", "weights", *(each.name for each in (*arguments, *inputs)), *(each.name for each in tensors)}
    variants = [
        Variant(each, _completed(entry["variant"][each.name], inputs[0], known))
        for each in arguments
        if each.name in entry.get("variant", ())
    ]
    forward = _completed(entry["forward"], inputs[0], known)
    children = [_child(*each) for each in entry.get("children", {}).items()]
    sizes = _child("", f"weights({entry.get('recurrent_weights', '')})").required
    variant = next(iter(variants), None)
    return Layer(name, arguments, tensors, forward, entry.get("counter"), inputs, variant, children, sizes)


def _of_operation(name: str, op: Op) -> Layer:
    others = [each for each in op.arguments[1:] if each.name != "training"]
    arguments = tuple(replace(each, name="dim") if each.name == "axis" else each for each in others)
    entry: dict[str, Any] = {"forward": f"{op.name}({'axis=dim' * (arguments != tuple(others))})"}
    if f"{op.name}_with_indices" in OPS:
        arguments += table.parse_arguments("return_indices: bool = False")
        entry["variant"] = {"return_indices": f"{op.name}_with_indices()"}
    return _layer(name, arguments, entry)


def _ranks(name: str, entry: Any) -> Iterator[tuple[str, Any]]:
    if not name.endswith("Nd"):
        yield name, entry
        return
    for rank in "123":
        yield ast.literal_eval(re.sub(r"N(?=d?\b)", rank, repr((name, entry))))


def load() -> list[Layer]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    operations = [ranked for each in entries.pop("operations").items() for ranked in _ranks(*each)]
    whole = [ranked for each in entries.items() for ranked in _ranks(*each)]
    return [
        *(_layer(name, table.parse_arguments(entry["arguments"]), entry) for name, entry in whole),
        *(_of_operation(name, OPS[op_name]) for name, op_name in operations),
    ]
