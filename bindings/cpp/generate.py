"""Writes each operation as C++ functions and operators: generate.py HEADER."""

import ast
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from core.table import table
from core.table.table import Argument, Op

WIDTH = 120
BINARY_OPERATORS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "remainder": "%", "bitwise_and": "&",
    "bitwise_or": "|", "bitwise_xor": "^", "bitwise_left_shift": "<<", "bitwise_right_shift": ">>", "equal": "==",
    "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=",
}  # fmt: skip
UNARY_OPERATORS = {"negative": "-", "positive": "+", "bitwise_invert": "~", "logical_not": "!"}
# The choices that are enumerations too, and an operation that lists each.
ENUMERATIONS = {"unary_op": "indexed_scale", "binary_op": "indexed_reduce"}


@dataclass(frozen=True)
class Parameter:
    """How an argument is declared, what C is given for it, and what None stands for. `$` is its name."""

    declared: str
    passed: str = "$"
    absent: str = "{}"


LIST = "$.data(), detail::length($)"
PARAMETERS = {
    "Tensor": Parameter("const Operand &$", "$.handle()", "Tensor()"),
    "Tensors": Parameter("const std::vector<Tensor> &$", "detail::handles($).data(), detail::length($)"),
    "Shape": Parameter("const Shape &$", LIST),
    "Ints": Parameter("const Ints &$", LIST),
    "Floats": Parameter("const Floats &$", LIST),
    "Axes": Parameter("const Axes &$", "$.data(), $.length()", "all_axes"),
    "Index": Parameter("const std::vector<Index> &$", "Index::fields($), detail::length($)"),
    "Text": Parameter("const Text &$", "$.c_str()"),
    "Choice": Parameter("const Text &$", "$.c_str()"),
    "Axis": Parameter("int32_t $"),
    "OptionalAxis": Parameter("std::optional<int32_t> $", "$.value_or(TENSOR_NO_AXIS)"),
    "Bound": Parameter("Bound $", "$.value_or(TENSOR_NO_BOUND)"),
    "DType": Parameter("DType $", "id($)", "default_dtype"),
    "Device": Parameter("Device $", "id($)", "cpu"),
    "OptionalDevice": Parameter("std::optional<Device> $", "$ ? id(*$) : TENSOR_SAME_DEVICE"),
    "int": Parameter("int64_t $"),
    "float": Parameter("double $"),
    "bool": Parameter("bool $"),
}


def literal(value: object) -> str:
    if isinstance(value, tuple | list):
        return f"{{{', '.join(map(literal, value))}}}"
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def declared(op: Op, argument: Argument) -> str:
    parameter = PARAMETERS[argument.type]
    text = ("const Tensor &$" if argument.name == op.writes else parameter.declared).replace("$", argument.name)
    if argument.default is None:
        return text
    return f"{text} = {parameter.absent if argument.default == 'None' else literal(ast.literal_eval(argument.default))}"


def function(returned: str, name: str, parameters: list[str], *body: str) -> Iterator[str]:
    start = f"inline {returned} {name}("
    unbroken = ", ".join(parameter.replace(" ", "\0") for parameter in parameters)
    wrapped = textwrap.fill(
        f"{unbroken})\0{{", WIDTH, initial_indent=start, subsequent_indent=" " * len(start), break_long_words=False
    )
    yield wrapped.replace("\0", " ")
    yield from (textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent="      ") for line in body)
    yield "}"


def comment(op: Op) -> str:
    return textwrap.fill(f"/** {' '.join([op.doc, *op.choice_notes()])} */", WIDTH, subsequent_indent=" * ")


def namespace_of(op: Op) -> str | None:
    """indexed.hpp fills its namespace by hand, with the coefficients in the order of BLAS."""
    return None if op.namespace == "indexed" else op.namespace


def functions(op: Op) -> Iterator[str]:
    parameters = [declared(op, argument) for argument in op.arguments]
    passed = ", ".join(PARAMETERS[argument.type].passed.replace("$", argument.name) for argument in op.arguments)
    symbol, name = f"tensor_{op.name}", op.short_name if namespace_of(op) else op.name
    if op.result_class:
        yield f"struct {op.result_class} {{\n  Tensor {', '.join(op.results)};\n}};"
    yield comment(op)
    if op.returns_list:
        call = f"[&](tensor_t **made, int64_t capacity) {{ return {symbol}({passed}, made, capacity); }}"
        yield from function("std::vector<Tensor>", name, parameters, f"return detail::adopt_list({call});")
    elif op.result_class:
        places = range(len(op.results))
        body = (
            f"tensor_t *made[{len(places)}];",
            f"detail::check({symbol}({passed}, {', '.join(f'&made[{i}]' for i in places)}));",
            f"return {{{', '.join(f'Tensor::adopt(made[{i}])' for i in places)}}};",
        )
        yield from function(op.result_class, name, parameters, *body)
    elif op.writes:
        yield from function("void", name, parameters, f"detail::check({symbol}({passed}));")
    else:
        yield from function("Tensor", name, parameters, f"return Tensor::adopt({symbol}({passed}));")
    if op.has_into:
        call = f"detail::check({symbol}_into(destination.handle(), {passed}));"
        yield from function("void", f"{op.name}_into", ["const Tensor &destination", *parameters], call)


def operators(op: Op) -> Iterator[str]:
    if symbol := UNARY_OPERATORS.get(op.name):
        yield from function("Tensor", f"operator{symbol}", ["const Tensor &x"], f"return {op.name}(x);")
    if symbol := BINARY_OPERATORS.get(op.name):
        yield "template <class A, class B, detail::IfOperands<A, B> = 0>"
        yield from function("Tensor", f"operator{symbol}", ["const A &a", "const B &b"], f"return {op.name}(a, b);")
        if op.has_in_place:
            parameters = ["const Tensor &a", "const Operand &b"]
            yield from function("void", f"operator{symbol}=", parameters, f"{op.name}_into(a, a, b);")


def enumeration(name: str, op: Op) -> Iterator[str]:
    choices = op.options[-1].choices
    yield textwrap.fill(f"enum class {name} {{ {', '.join(choices)} }};", WIDTH, subsequent_indent="  ")
    body = f"return detail::name_among({literal(choices)}, static_cast<size_t>(op));"
    yield from function("std::string", "to_string", [f"{name} op"], body)


def header(ops: list[Op]) -> Iterator[str]:
    yield f"// {table.BANNER}"
    yield "// A function ending in _into writes its result to an existing tensor, which may be an operand."
    yield "#ifndef TENUTO_OPERATIONS_HPP\n#define TENUTO_OPERATIONS_HPP\n"
    yield "#include <tenuto/tensor.hpp>\n\nnamespace tenuto {\n"
    for namespace in dict.fromkeys([None, *map(namespace_of, ops)]):
        lines = [line for op in ops if namespace_of(op) == namespace for line in (*functions(op), *operators(op), "")]
        if namespace:
            opening = f"/** {table.NAMESPACES[namespace]} */\nnamespace {namespace} {{\n"
            lines = [opening, *lines, f"}}  // namespace {namespace}\n"]
        yield from lines
    yield "namespace indexed {\n"
    for name, operation in ENUMERATIONS.items():
        yield from (*enumeration(name, next(op for op in ops if op.name == operation)), "")
    yield "}  // namespace indexed\n}  // namespace tenuto\n\n#endif"


if __name__ == "__main__":
    table.write(sys.argv[1], header(table.load()))
