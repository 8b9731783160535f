"""Writes the classes of tenuto::nn that layers.toml describes: generate_layers.py LAYERS TRANSFORMER_LAYERS."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import replace

from bindings import layers
from bindings.cpp.generate import declared
from bindings.layers import Call, Layer
from core.table import table
from core.table.table import Argument, Op


def parameter(op: Op, argument: Argument) -> str:
    """A layer keeps a number where its operation takes any operand."""
    if argument.choices:
        return f'std::string {argument.name} = "{ast.literal_eval(argument.default or "")}"'
    if argument.type != "Tensor":
        return declared(op, argument)
    if argument.default == "None":
        return f"std::optional<double> {argument.name} = {{}}"
    return f"double {argument.name} = {argument.default}"


def kept_type(op: Op, argument: Argument) -> str:
    return parameter(op, argument).partition(" = ")[0].removeprefix("const ").removesuffix(argument.name).strip("& ")


def expression(node: ast.expr, names: dict[str, str]) -> str:
    match node:
        case ast.Name(name):
            return names[name]
        case ast.Tuple(items):
            return f"{{{', '.join(expression(each, names) for each in items)}}}"
        case ast.BoolOp(ast.Or(), values):
            return " || ".join(expression(each, names) for each in values)
        case ast.UnaryOp(ast.Not(), value):
            return f"!{expression(value, names)}"
        case ast.Constant(str(dtype)):
            return dtype
        case ast.Constant(bool(truth)):
            return str(truth).lower()
    return ast.unparse(node)


def called(call: Call, names: dict[str, str]) -> str:
    passed = []
    for each in call.op.arguments:
        if (node := call.given.get(each.name)) is None:
            passed.append(declared(call.op, each).partition(" = ")[2])
        else:
            is_size = each.type == "Shape" and isinstance(node, ast.Name) and not node.id.endswith("shape")
            passed.append(f"{{{expression(node, names)}}}" if is_size else expression(node, names))
    return f"tenuto::{call.op.name}({', '.join(passed)})"


def other_parts(layer: Layer) -> Iterator[str]:
    """The initializers of its children, and of a recurrent layer's weights."""

    def listed(nodes: list[ast.expr]) -> str:
        return ", ".join(expression(node, {each.name: each.name for each in layer.arguments}) for node in nodes)

    for each in layer.children:
        yield f'{each.name}(this, "{each.name}", {each.kind}({listed([*each.required, *each.optional.values()])}))'
    if layer.recurrent_weights:
        yield f"weights(detail::recurrent_weights(this, {listed(layer.recurrent_weights)}))"


def definition(layer: Layer) -> Iterator[str]:
    op, tensors = layer.forward.op, {each.name: f"*this->{each.name}" for each in layer.tensors}
    given = layer.forward.given | (layer.variant.call.given if layer.variant else {})
    used = {node.id for each in given.values() for node in ast.walk(each) if isinstance(node, ast.Name)}
    kept = [each for each in layer.settings if each.name in used]
    # A switch has the name of the tensor that it switches, which a parameter must not shadow.
    renamed = {each.name: f"has_{each.name}" if each.name in tensors else each.name for each in layer.arguments}
    initializers = []
    for held in layer.tensors:
        value = called(held.initializer, {each.name: each.name for each in layer.arguments} | tensors)
        value = (
            f"{' && '.join(renamed[name] for name in held.switches)} ? {value} : Tensor()" if held.switches else value
        )
        initializers.append(f'{held.name}(this, "{held.name}", {value})')
    initializers += other_parts(layer)
    initializers += [f"{each.name}_({f'std::move({each.name})' if each.choices else each.name})" for each in kept]
    names = tensors | {each.name: each.name for each in layer.inputs} | {"training": "is_training()"}
    children = ", ".join(f"*{each.name}" for each in layer.children)
    names["weights"] = f"detail::parameters_of({{{children}}})" if children else "{weights.begin(), weights.end()}"
    for each in kept:
        may_be_absent = (each.type, each.default) == ("Tensor", "None")
        names[each.name] = f"detail::number_or_absent({each.name}_)" if may_be_absent else f"{each.name}_"

    yield f"/** {op.doc} */\nclass {layer.name} : public Module {{\n public:"
    if layer.arguments:
        parameters = (parameter(op, replace(each, name=renamed[each.name])) for each in layer.arguments)
        yield f"  explicit {layer.name}({', '.join(parameters)})"
        yield "      : " + ",\n        ".join(initializers) + " {}\n"
    inputs = ", ".join(declared(op, each).replace("Operand", "Tensor") for each in layer.inputs)
    returned = op.result_class or "Tensor"
    variant = layer.variant
    if variant and variant.call.op.results:
        yield f"  {variant.call.op.result_class} forward_with_indices({inputs}) const {{"
        yield f"    return {called(variant.call, names)};\n  }}\n"
    yield f"  {returned} forward({inputs}) const {{"
    if variant and not variant.call.op.results:
        usual = ast.literal_eval(variant.switch.default or "")
        yield f'    if ({variant.switch.name}_ != "{usual}") return {called(variant.call, names)};'
    yield f"    {returned} output = {called(layer.forward, names)};"
    if layer.counter:
        yield f"    if (Tensor count = *{layer.counter}; is_training() && !count.is_absent()) count += 1;"
    yield "    return output;\n  }\n"
    yield from (f"  {'Parameter' if each.is_parameter else 'Buffer'} {each.name};" for each in layer.tensors)
    yield from (f"  Child<{each.kind}> {each.name};" for each in layer.children)
    yield from ["  std::vector<Parameter> weights;"] * bool(layer.recurrent_weights)
    yield from ["\n private:"] * bool(kept)
    yield from (f"  {kept_type(op, each)} {each.name}_;" for each in kept)
    yield "};\n"


def header(name: str, included: list[str], described: list[Layer]) -> Iterator[str]:
    yield f"// {table.BANNER}\n#ifndef TENUTO_{name}_HPP\n#define TENUTO_{name}_HPP\n"
    yield from (f"#include <tenuto/{each}.hpp>" for each in included)
    yield "\nnamespace tenuto::nn {\n"
    for layer in described:
        yield from definition(layer.with_static_types)
    yield "}  // namespace tenuto::nn\n\n#endif"


if __name__ == "__main__":
    # Attention is written by hand, and lies between the two.
    every = layers.load()
    table.write(sys.argv[1], header("LAYERS", ["weights"], [each for each in every if not each.children]))
    table.write(sys.argv[2], header("TRANSFORMER_LAYERS", ["attention"], [each for each in every if each.children]))
