"""Writes each operation's entry in the Perl manual, and the signature that defines it: generate.py POD INTERFACE."""

import ast
import itertools
import sys
from collections.abc import Iterator

from abi.generate import parameters
from core.table import table
from core.table.table import Argument, Op

PACKAGES: dict[str | None, str] = {name: f"Tenuto::{name.title()}" for name in table.NAMESPACES}
PACKAGES |= {None: "Tenuto", "fft": "Tenuto::FFT"}
ARITHMETIC = ("+", "-", "*", "/", "%", "**", "&", "|", "^", "<<", ">>")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
UNARY_OPERATORS = {"-": "neg", "~": "~"}
NAMED_OVERLOADS = {name: name for name in ("abs", "sqrt", "exp", "log", "sin", "cos", "atan2")} | {
    "matmul": "x",
    "trunc": "int",
}
LIST_TYPEMAPS = {
    **dict.fromkeys(("Shape", "Ints"), "const int64_t *INTEGERS, int32_t COUNT"),
    "Floats": "const double *FLOATS, int32_t COUNT",
    "Axes": "const int64_t *AXES, int32_t COUNT",
    "Tensors": "const tensor_t *const *OPERANDS, int32_t COUNT",
}
# Text would be taken for an option's name, and a flag says nothing without its own.
ONLY_BY_NAME = ("Text", "Choice", "DType", "Device", "OptionalDevice", "bool")
# The C form of these has a value of its own for "not given".
MAY_BE_ABSENT = ("Tensor", "Ints", "Floats", "OptionalAxis", "Bound", "OptionalDevice")


def required(op: Op) -> list[Argument]:
    return [argument for argument in op.subscript_arguments if argument.default is None]


def optional(op: Op) -> list[Argument]:
    return [argument for argument in op.subscript_arguments if argument.default is not None]


def package_and_name(op: Op) -> tuple[str, str]:
    return PACKAGES[op.namespace], op.short_name


def is_method(op: Op) -> bool:
    return op.is_method and op.typing != "select"


def gathering(op: Op) -> str | None:
    """How a last argument that is a list may be spread out, as in view(2, 3)."""
    last = required(op)[-1].type
    if last in ("Shape", "Tensors") or (last == "Ints" and len(op.arguments) == 2):
        return "GATHERS_LIST"
    return "GATHERS_ALL" if last == "Index" else None


def overload(op: Op) -> str | None:
    """Its key in `use overload`."""
    if op.name in NAMED_OVERLOADS:
        return NAMED_OVERLOADS[op.name]
    if len(op.arguments) == 1:
        return UNARY_OPERATORS.get(op.operator or "")
    return op.operator if op.operator in ARITHMETIC + COMPARISONS else None


def default(argument: Argument) -> str:
    """As Perl source."""
    match ast.literal_eval(argument.default or "None"):
        case None:
            return "undef"
        case tuple(items):
            return str(list(items))
        case str(text):
            return f"'{text}'"
        case number:
            return f"{number:g}"


def option(argument: Argument) -> str:
    """The library supplies the default of an operand, a list or a choice."""
    is_number = argument.type != "Tensor" and isinstance(ast.literal_eval(argument.default or "None"), int | float)
    value = default(argument) if is_number else "NO_DEFAULT"
    return f'{{"{argument.name}", {value}, {str(argument.type in MAY_BE_ABSENT).lower()}}}'


def signature(op: Op) -> str:
    package, name = package_and_name(op)
    traits = {
        "IS_METHOD": is_method(op),
        "HAS_IN_PLACE": op.has_in_place,
        "HAS_ASSIGNMENT": op.has_in_place and overload(op) in ARITHMETIC,
        "CREATES": op.creates,
        "DRAWS": "draws" in op.traits,
        "GIVES_BACK": op.gives_back,
        "PAIRS_AXES": op.has_unlabelled_form,
        "IS_ASSIGNABLE": op.kind == "view" or gathering(op) == "GATHERS_ALL",
    }
    fields = {
        "name": f'"{name}"',
        "package": f'"{package}"',
        "call": "pl_index_or_take" if op.name == "index" else f"_wrap_tensor_{op.name}",
        "into": op.has_into and f"_wrap_tensor_{op.name}_into",
        "required": len(required(op)),
        "unnamed": len(list(itertools.takewhile(lambda each: each.type not in ONLY_BY_NAME, optional(op)))),
        "options": optional(op) and f"{{{', '.join(map(option, optional(op)))}}}",
        "traits": " | ".join(filter(None, [*(trait for trait, holds in traits.items() if holds), gathering(op)])),
        "overload": overload(op) and f'"{overload(op)}"',
    }
    return f"{{{', '.join(f'.{field} = {value}' for field, value in fields.items() if value)}}}"


def list_typemap(argument: Argument) -> str:
    return "const int64_t *PADDING, int32_t COUNT" if argument.name == "padding" else LIST_TYPEMAPS[argument.type]


def interface(ops: list[Op]) -> Iterator[str]:
    yield f"// {table.BANNER}"
    lists = {each for op in ops for each in op.subscript_arguments if each.type in LIST_TYPEMAPS}
    yield from sorted({f"%apply ({list_typemap(each)}) {{({', '.join(parameters(each))})}}" for each in lists})
    yield "%init %{\n  static const pl_signature operations[] = {"
    yield from (f"      {signature(op)}," for op in ops)
    yield "  };\n  pl_define(aTHX_ operations, C_ARRAY_LENGTH(operations));\n%}"


def manual_entry(op: Op) -> Iterator[str]:
    package, name = package_and_name(op)
    listed = [f"${argument.name}" for argument in required(op)]
    if gathering(op):
        listed[-1] = f"@{required(op)[-1].name}"
    listed += [f"{each.name} => {default(each)}" for each in optional(op)] + ["requires_grad => 0"] * op.creates
    listed += ["generator => undef"] * ("draws" in op.traits)
    with_out = listed + ["out => undef"] * op.has_into
    results = ", ".join(f"@{each[1:]}" if op.returns_list else f"${each}" for each in op.results)
    yield f"=head2 {name if package == 'Tenuto' else f'{package}::{name}'}\n"
    yield f"    {f'({results}) = ' if results else ''}{name}({', '.join(with_out)})"
    if is_method(op):
        yield f"    {listed[0]}->{name}({', '.join(with_out[1:])})"
    if op.has_in_place:
        yield f"    {listed[0]}->{name}_({', '.join(listed[1:])})"
    yield f"\n{' '.join([op.doc, *op.choice_notes('C<{}>')])}\n"


def manual(ops: list[Op]) -> Iterator[str]:
    yield f"=for comment {table.BANNER}\n"
    yield "=head1 NAME\n\nTenuto::Operations - every operation of L<Tenuto>, with its options and their defaults\n"
    yield "=head1 OPERATIONS\n"
    for op in sorted(ops, key=package_and_name):
        yield from manual_entry(op)
    yield "=cut"


if __name__ == "__main__":
    operations = table.load()
    table.write(sys.argv[1], manual(operations))
    table.write(sys.argv[2], interface(operations))
