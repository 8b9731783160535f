"""Writes the operation table as C: generate_table.py IDS SOURCE HEADER."""

import ast
import sys
import zlib
from collections.abc import Iterable, Iterator

from core.table import table
from core.table.table import Argument, DType, Op, TableError

FIELD_TYPES = {
    **dict.fromkeys(table.LIST_TYPES, "tn_list"),
    **dict.fromkeys(("Axis", "OptionalAxis", "Bound", "int"), "int64_t"),
    **dict.fromkeys(("Device", "OptionalDevice"), "tensor_device_t"),
    "Tensors": "tn_tensors",
    "Floats": "tn_floats",
    "Text": "const char *",
    "Settings": "const void *",
    "Choice": "int",
    "DType": "tn_dtype",
    "float": "double",
    "bool": "bool",
}
SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.Eq: "==", ast.NotEq: "!=",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.BitAnd: "&", ast.BitOr: "|",
}  # fmt: skip
TRAIT_FIELDS = {
    "pointwise": "is_pointwise",
    "reads_conjugates": "reads_conjugates",
    "reads_blocks": "reads_blocks",
    "casts_freely": "casts_freely",
    "updates": "updates_first",
}
OTHER_TRAITS = ("no_into", "no_method", "internal", "forward", "defined", "draws")


def value_index(op: Op, name: str) -> str:
    inputs = [argument.name for argument in op.inputs]
    if name in inputs:
        return str(inputs.index(name))
    if name in op.results:
        return f"(TN_VALUE_RESULT + {op.results.index(name)})"
    if name in ("result", "grad"):
        return f"TN_VALUE_{name.upper()}"
    raise TableError(f"{op.name}: its gradient uses the unknown value {name}")


def formula_terms(op: Op, formula: str, ops: list[Op]) -> list[str]:
    elementwise = {(key, len(each.inputs)): each for each in ops if each.kernels for key in (each.name, each.operator)}
    terms: list[str] = []

    def applied(name: str, *nodes: ast.expr) -> str:
        if (name, len(nodes)) not in elementwise:
            raise TableError(f"{op.name}: its gradient uses {name}, which is no elementwise operation")
        operands = ", ".join(str(place(node)) for node in nodes)
        return f"{{TN_TERM_OP, {elementwise[name, len(nodes)].constant}, {{{operands}}}, 0}}"

    def term(node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return f"{{TN_TERM_VALUE, {value_index(op, name)}, {{0}}, 0}}"
            case ast.Constant(int(number) | float(number)):
                return f"{{TN_TERM_{'INTEGER' if isinstance(number, int) else 'REAL'}, 0, {{0}}, {number}}}"
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return term(ast.Constant(-number))  # an operation on numbers alone would give a float32 on the CPU
            case ast.UnaryOp(ast.USub(), operand):
                return applied("-", operand)
            case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]):
                return applied(SYMBOLS[type(symbol)], left, right)
            case ast.Call(ast.Name(name), operands):
                return applied(name, *operands)
        raise TableError(f"{op.name}: a gradient cannot hold {ast.unparse(node)}")

    def place(node: ast.expr) -> int:
        text = term(node)
        if text not in terms:
            terms.append(text)
        return terms.index(text)

    place(ast.parse(formula, mode="eval").body)
    return terms


def has_settings(op: Op) -> bool:
    """Whether its options are a struct that it shares with a kernel, which its callers pass whole."""
    return any(option.type == "Settings" for option in op.options)


def options_structs(ops: list[Op]) -> Iterator[str]:
    structs: dict[str, str] = {}
    for op in (op for op in ops if op.options and not has_settings(op)):
        ordered = sorted(op.options, key=lambda option: (option.type not in table.LIST_TYPES, option.type != "Text"))
        fields = " ".join(f"{FIELD_TYPES[option.type]} {option.name};" for option in ordered)
        if structs.setdefault(op.options_type, fields) != fields:
            raise TableError(f"{op.name}: its options differ from those of others with the rule {op.rule}")
    for name, fields in structs.items():
        yield f"typedef struct {{ {fields} }} {name};"


def choice_constants(op: Op) -> Iterator[str]:
    for option in (option for option in op.options if option.choices):
        names = (f"TN_{op.rule}_{option.name}_{choice}".upper().replace("-", "_") for choice in option.choices)
        yield f"enum {{ {', '.join(names)} }};"


def composition(op: Op) -> str:
    """The field of tn_op that defines an operation which is made of others."""
    return "write" if op.kind != "composite" else "gives" if op.results else "compose"


def prototypes(op: Op) -> Iterator[str]:
    if op.kind in table.COMPOSED_KINDS:
        yield {
            "compose": "tn_tensor *{}(const tn_call *call);",
            "gives": "tensor_status {}(const tn_call *call, tn_vector *results);",
            "write": "tensor_status {}(const tn_call *call);",
        }[composition(op)].format(f"tn_{op.run}_{composition(op)}")
        return
    if op.has_forward:
        yield f"tensor_status tn_{op.run}_forward(const tn_call *call, tn_outputs *outputs);"
    else:
        yield f"tensor_status tn_{op.rule}_rule(tn_call *call);"
    if op.kind != "view" and not op.has_forward:
        yield f"tensor_status tn_{op.run}_run(const tn_call *call, tn_tensor *result);"
    if op.has_backward:
        yield f"tensor_status tn_{op.run}_backward(const tn_backward_call *call);"
    if "defined" in op.traits:
        yield f"tn_tensor *tn_{op.run}_define(tn_tensor *const *inputs, const void *options);"
    for gradient in op.gradients.values():
        if gradient.function:
            yield f"tn_tensor *tn_{gradient.function}(const tn_backward_call *call);"


def callers(op: Op) -> Iterator[str]:
    def declared(argument: Argument) -> str:
        return f"{FIELD_TYPES.get(argument.type, 'tn_tensor *')} {argument.name}"

    if op.returns_list or op.writes:
        return
    parameters = ", ".join(map(declared, op.arguments))
    inputs = ", ".join(argument.name for argument in op.inputs) or "NULL"
    fields = ", ".join(f".{option.name} = {option.name}" for option in op.options)
    options = op.options[0].name if has_settings(op) else f"&({op.options_type}){{{fields}}}" if fields else "NULL"
    rest = f"(tn_tensor *[]){{{inputs}}}, {options}"
    if op.results:
        yield f"static inline tensor_status tn_{op.name}({parameters}, tn_tensor **results) {{"
        yield f"  return tn_apply_to_array(&tn_ops[{op.constant}], {rest}, results);\n}}"
        return
    yield f"static inline tn_tensor *tn_{op.name}({parameters}) {{"
    yield f"  return tn_temporary(tn_apply(&tn_ops[{op.constant}], {rest}));"
    yield "}"
    if op.has_into:
        yield f"static inline tensor_status tn_{op.name}_into(tn_tensor *destination, {parameters}) {{"
        yield f"  return tn_apply_into(&tn_ops[{op.constant}], destination, {rest});"
        yield "}"


def header(ops: list[Op]) -> Iterator[str]:
    yield f"// {table.BANNER}"
    yield "// tn_NAME applies an operation and returns a temporary. Given NULL, it returns NULL."
    yield "#pragma once"
    yield '#include "core/dispatch/op.h"'
    yield '#include "core/table/ids.h"'
    yield '#include "core/dispatch/temporaries.h"'
    others = [op.constant for op in ops if op.kind != "elementwise"]
    yield f"enum {{ {others[0]} = TN_ELEMENTWISE_COUNT, {', '.join(others[1:])}, TN_OP_COUNT }};"
    yield "extern const tn_op tn_ops[TN_OP_COUNT];"
    yield from options_structs(ops)
    yield from dict.fromkeys(line for op in ops for line in (*choice_constants(op), *prototypes(op)))
    for op in ops:
        yield from callers(op)


def dtype_set(dtypes: Iterable[DType]) -> str:
    return hex(sum(1 << table.DTYPES.index(dtype) for dtype in dtypes))


def gradient_fields(op: Op, ops: list[Op]) -> Iterator[str]:
    if not op.gradients:
        return
    yield f".backward = {f'tn_{op.run}_backward' if op.has_backward else 'tn_backward_by_input'}"
    yield f".differentiable = {' | '.join(f'1 << {value_index(op, name)}' for name in op.gradients)}"
    if "defined" in op.traits:
        yield f".define = tn_{op.run}_define"
    for name, gradient in op.gradients.items():
        index = value_index(op, name)
        needs = " | ".join(f"1 << {value_index(op, value)}" for value in sorted(gradient.needs))
        yield f".needs[{index}] = {needs or 0}"
        if gradient.formula:
            terms = formula_terms(op, gradient.formula, ops)
            yield f".gradients[{index}] = {{(const tn_term[]){{{', '.join(terms)}}}, {len(terms)}, NULL}}"
        elif gradient.function:
            yield f".gradients[{index}].function = tn_{gradient.function}"


def fields(op: Op, ops: list[Op]) -> Iterator[str]:
    yield f'.name = "{op.part_of or op.name}"'
    yield f".kind = TN_OP_{'PRIMITIVE' if op.kind == 'elementwise' else op.kind.upper()}"
    yield f".input_count = {len(op.inputs)}"
    yield f".result_count = {len(op.results) or 1}"
    yield f".dtypes = {dtype_set(filter(op.takes, table.DTYPES))}"
    if op.settings:
        yield f".options_bytes = sizeof({op.settings['type']})"
    elif has_settings(op) and op.is_differentiable:
        raise TableError(f"{op.name}: the tape needs the type of its settings")
    elif op.options and not has_settings(op):
        yield f".options_bytes = sizeof({op.options_type})"
        yield f".list_count = {sum(option.type in table.LIST_TYPES for option in op.options)}"
        yield f".text_count = {sum(option.type == 'Text' for option in op.options)}"
    if op.kind in table.COMPOSED_KINDS:
        yield f".{composition(op)} = tn_{op.run}_{composition(op)}"
    elif op.has_forward:
        yield f".forward = tn_{op.run}_forward"
    else:
        yield f".rule = tn_{op.rule}_rule"
        yield from [f".run = tn_{op.run}_run"] * (op.kind != "view")
    yield from gradient_fields(op, ops)
    traits = ("pointwise", "reads_conjugates") if op.kind == "elementwise" else op.traits
    yield from (f".{TRAIT_FIELDS[trait]} = true" for trait in traits if trait not in OTHER_TRAITS)
    if op.kind == "elementwise":
        yield f".typing = TN_TYPING_{op.typing.upper()}"
        yield f".identity_dtypes = {dtype_set(d for d in table.DTYPES if op.kernel_for(d) == op.inputs[0].name)}"
        yield f".keeps_halves = {int('keeps_halves' in op.traits)}"
        yield f".cost = {op.cost}"


def source(ops: list[Op]) -> Iterator[str]:
    yield f"// {table.BANNER}"
    yield '#include "core/table/table.h"'
    yield from dict.fromkeys(f'#include "{op.settings["header"]}"' for op in ops if op.settings)
    yield "const tn_op tn_ops[TN_OP_COUNT] = {"
    for op in ops:
        yield f"  [{op.constant}] = {{"
        yield from (f"    {field}," for field in fields(op, ops))
        yield "  },"
    yield "};"


def ids(operations: list[Op]) -> Iterator[str]:
    """The backends know only the elementwise operations, so other operations do not have their kernels built again."""
    ops = [op for op in operations if op.kind == "elementwise"]
    yield f"// {table.BANNER}"
    yield "#pragma once"
    yield f"enum {{ {', '.join(op.constant for op in ops)}, TN_ELEMENTWISE_COUNT }};"
    yield f"#define TN_TABLE_DIGEST {zlib.crc32(repr([(op.name, op.kernels) for op in ops]).encode()):#x}ULL"


if __name__ == "__main__":
    operations = table.load(with_internal=True)
    for path, lines in zip(sys.argv[1:], (ids(operations), source(operations), header(operations)), strict=True):
        table.write(path, lines)
