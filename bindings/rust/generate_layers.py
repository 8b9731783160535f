"""Writes the structs of tenuto::nn that layers.toml describes: generate_layers.py LAYERS."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from bindings import layers
from bindings.layers import Call, Held, Layer
from bindings.rust.generate_operations import enums_of, escaped, parameters
from core.table import table
from core.table.table import Argument, camel_case, indented

ENUMS = enums_of(list(layers.OPS.values()))
DTYPES = {each.name: f"DType::{each.suffix.upper()}" for each in table.DTYPES}


@dataclass(frozen=True)
class Setting:
    """Its field's type, the type that sets it, the conversion between the two, and how a call reads it. `$` is each."""

    field: str
    given: str
    kept: str = "$"
    passed: str = "$"


INTEGER = Setting("i64", "impl Integer", "$.to_i64()")
INTEGERS = Setting("Vec<i64>", "impl Integers", "$.to_list().as_ref().to_vec()", "&$")
SETTINGS = {
    **dict.fromkeys(("int", "Axis"), INTEGER),
    **dict.fromkeys(("Ints", "Shape"), INTEGERS),
    **dict.fromkeys(("float", "Tensor"), Setting("f64", "f64")),
    "Floats": Setting("Vec<f64>", "impl Floats", "$.to_floats().as_ref().to_vec()", "&$"),
    "bool": Setting("bool", "bool"),
    "Bound": Setting("Option<i64>", "impl Into<Option<i64>>", "$.into()"),
}
OPTIONAL_NUMBER = Setting(
    "Option<f64>", "impl Into<Option<f64>>", "$.into()", "$.map(Tensor::scalar).transpose()?.as_ref()"
)


def setting(argument: Argument) -> Setting:
    if argument.choices:
        return Setting(*[f"crate::{ENUMS[argument.choices]}"] * 2)
    return OPTIONAL_NUMBER if (argument.type, argument.default) == ("Tensor", "None") else SETTINGS[argument.type]


def default_value(argument: Argument) -> str:
    own = setting(argument)
    if argument.default is None:
        return own.kept.replace("$", argument.name)
    value = ast.literal_eval(argument.default)
    if argument.choices:
        return f"{own.field}::{camel_case(value)}"
    if own.field.startswith("Vec"):
        return f"vec![{'' if value == () else value}]"
    return "None" if value is None else repr(float(value) if own.field == "f64" else value).lower()


def expression(node: ast.expr, names: dict[str, str]) -> str:
    match node:
        case ast.Name(name):
            return names[name]
        case ast.Tuple(items):
            return f"[{', '.join(expression(each, names) for each in items)}]" if items else "()"
        case ast.BoolOp(ast.Or(), values):
            return " || ".join(expression(each, names) for each in values)
        case ast.UnaryOp(ast.Not(), value):
            return f"!{expression(value, names)}"
        case ast.Constant(bool(truth)):
            return str(truth).lower()
    return DTYPES.get(ast.literal_eval(node), ast.unparse(node))


def called(call: Call, names: dict[str, str]) -> str:
    listed = parameters(call.op, ENUMS)
    passed = [
        expression(call.given[argument.name], names) if argument.name in call.given else each.default
        for argument, each in zip(call.op.arguments, listed, strict=True)
    ]
    # A bound that is written out is one that is there.
    passed = [
        f"Some({text})" if text.isdigit() and each.type == "Option<i64>" else text
        for text, each in zip(passed, listed, strict=True)
    ]
    return f"Tensor::{call.op.name}{'_with' * any(each.default for each in listed)}({', '.join(passed)})"


def names_in(layer: Layer, settings: str, tensors: str) -> dict[str, str]:
    """How each name is read, given the prefixes of the settings and of the tensors."""
    names = {each.name: setting(each).passed.replace("$", settings + each.name) for each in layer.arguments}
    names |= {
        each.name: f"{tensors}{each.name}.as_deref()" if each.switches else f"&*{tensors}{each.name}"
        for each in layer.tensors
    }
    names |= {each.name: each.name for each in layer.inputs}
    return names | {"training": "self.status.is_training()", "weights": "weights_of(self)"}


def field(name: str, value: str) -> str:
    return name if value == name else f"{name}: {value}"


def setters(layer: Layer) -> Iterator[str]:
    for each in layer.optional:
        yield f"\n/// Sets `{each.name}`, which is otherwise `{default_value(each).removeprefix('vec!')}`.\n#[must_use]"
        yield f"pub fn {each.name}(mut self, {each.name}: {setting(each).given}) -> Self {{"
        yield f"    self.{each.name} = {setting(each).kept.replace('$', each.name)};\n    self\n}}"


def held_type(held: Held) -> str:
    own = "Parameter" if held.is_parameter else "Buffer"
    return f"Option<{own}>" if held.switches else own


def other_parts(layer: Layer) -> Iterator[tuple[str, str, str]]:
    """The name, the type and the value of each child, and of a recurrent layer's weights."""
    names = names_in(layer, "self.", "")
    for child in layer.children:
        required = ", ".join(expression(each, names) for each in child.required)
        chosen = "".join(f".{name}({expression(each, names)})" for name, each in child.optional.items())
        is_by_hand = child.kind == "MultiheadAttention"
        made = f"new({required})?{chosen}" if is_by_hand else f"options({required}){chosen}.build()?"
        yield child.name, child.kind, f"{child.kind}::{made}"
    if layer.recurrent_weights:
        sizes = ", ".join(expression(each, names) for each in layer.recurrent_weights)
        yield "weights", "RecurrentWeights", f"RecurrentWeights::new({sizes})?"


def building(layer: Layer, others: list[str]) -> Iterator[str]:
    yield f"\n/// Makes the layer, with its initial values.\npub fn build(self) -> Result<{layer.name}> {{"
    for held in layer.tensors:
        value = called(held.initializer, names_in(layer, "self.", ""))
        value = f"Parameter::new(&{value}?)?" if held.is_parameter else f"Buffer({value}?)"
        condition = " && ".join(f"self.{each}" for each in held.switches)
        yield f"    let {held.name} = {f'if {condition} {{ Some({value}) }} else {{ None }}' if condition else value};"
    fields = (
        [each.name for each in layer.tensors] + [f"{name}: {value}" for name, _, value in other_parts(layer)] + others
    )
    yield f"    Ok({layer.name} {{ {', '.join(fields)} }})\n}}"


def with_all_inputs(layer: Layer, output: str) -> Iterator[str]:
    """For a layer that has optional tensors among its inputs. Layer::forward leaves them out."""
    name, results = layer.name, len(layer.forward.op.results)
    types = {None: "&Tensor", "None": "impl OptionalOperand", "False": "bool"}
    inputs = ", ".join(f"{each.name}: {types[each.default]}" for each in layer.inputs)
    returned = f"({', '.join(['Tensor'] * results)})" if results else "Tensor"
    yield f"\nimpl {name} {{\n    /// Applies the layer to all its inputs, and gives all its operation's results."
    yield f"    pub fn forward_with(&self, {inputs}) -> Result<{returned}> {{"
    yield f"        self.status.version.watch();\n        {output}\n    }}\n}}"
    if layer.inputs[1].default:
        defaults = "".join(", None" if each.default == "None" else ", false" for each in layer.inputs[1:])
        yield f"\nimpl Layer for {name} {{\n    fn forward(&self, input: &Tensor) -> Result<Tensor> {{"
        yield f"        self.forward_with(input{defaults}){'.map(|results| results.0)' * bool(results)}\n    }}\n}}"


def running(layer: Layer) -> Iterator[str]:
    names, variant = names_in(layer, "self.options." if layer.has_parts else "self.", "self."), layer.variant
    if any((each.type, each.default) == ("Tensor", "None") for each in layer.inputs):
        yield from with_all_inputs(layer, called(layer.forward, names))
        return
    inputs = ", ".join(
        f"{each.name}: {'&Tensor' if each.type == 'Tensor' else setting(each).given}" for each in layer.inputs
    )
    watching = "        self.status.version.watch();"
    if variant and variant.call.op.results:
        yield f"\nimpl {layer.name} {{\n    /// The output, and the position of each of its elements in the input."
        yield f"    pub fn forward_with_indices(&self, {inputs}) -> Result<(Tensor, Tensor)> {{"
        yield from (watching, f"        {called(variant.call, names)}\n    }}\n}}")
    opening = (
        f"impl {layer.name} {{\n    /// Applies the layer.\n    pub"
        if layer.inputs[1:]
        else f"impl Layer for {layer.name} {{\n   "
    )
    yield from (f"\n{opening} fn forward(&self, {inputs}) -> Result<Tensor> {{", watching)
    if variant and not variant.call.op.results:
        yield f"        if {names[variant.switch.name]} != {default_value(variant.switch)} {{"
        yield f"            return {called(variant.call, names)};\n        }}"
    counted = f".and_then(|output| self.status.count(self.{layer.counter}.as_deref()).map(|()| output))"
    yield f"        {called(layer.forward, names)}{counted * bool(layer.counter)}\n    }}\n}}"


def definition(layer: Layer) -> Iterator[str]:
    name, op, options = layer.name, layer.forward.op, f"{layer.name}Options"
    fields = [f"{each.name}: {setting(each).field}," for each in layer.arguments]
    values = [field(each.name, default_value(each)) for each in layer.arguments]
    declared = ", ".join(f"{each.name}: {setting(each).given}" for each in layer.required)
    mode_field, mode = ["status: Status,"], ["status: Status::default()"]
    methods = list(running(layer))
    yield f"\n/// The layer of [`Tensor::{op.name}`]. {escaped(op.doc)}"
    yield f"#[derive(Debug)]\n#[non_exhaustive]\npub struct {name} {{"
    if layer.has_parts:
        for held in layer.tensors:
            yield f"    /// Its key is `{held.name}`.\n    pub {held.name}: {held_type(held)},"
        yield from (f"    /// Its `{part}`.\n    pub {part}: {kind}," for part, kind, _ in other_parts(layer))
        keeps = any("self.options." in line for line in methods)
        yield from indented(mode_field + [f"options: {options},"] * keeps)
        yield f"}}\n\n/// How a [`{name}`] is to be made.\n#[derive(Clone, Debug)]\npub struct {options} {{"
        yield from (*indented(fields), f"}}\n\nimpl {options} {{", *setters(layer))
        yield from building(layer, mode + ["options: self"] * keeps)
        yield f"}}\n\nimpl {name} {{\n/// One with PyTorch's defaults.\npub fn new({declared}) -> Result<Self> {{"
        yield f"    Self::options({', '.join(each.name for each in layer.required)}).build()\n}}"
        yield f"\n/// Those defaults, to change and then build.\npub fn options({declared}) -> {options} {{"
        yield f"    {options} {{ {', '.join(values)} }}\n}}\n}}"
    else:
        yield from indented(fields + mode_field)
        yield f"}}\n\nimpl {name} {{\n/// One with PyTorch's defaults.\npub fn new({declared}) -> Self {{"
        yield from (f"    Self {{ {', '.join(values + mode)} }}\n}}", *setters(layer), "}")
    parts = [each.name for each in layer.tensors] + [part for part, _, _ in other_parts(layer)]
    yield f"\nmodule!({name} {{ {', '.join([*parts, 'status'])} }});"
    yield from methods


if __name__ == "__main__":
    lines = (line for layer in layers.load() for line in definition(layer.with_static_types))
    table.write(sys.argv[1], [f"// {table.BANNER}", *lines])
