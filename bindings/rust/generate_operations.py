"""Writes each operation as functions of the crate tenuto: generate_operations.py OPERATIONS."""

import re
import sys
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace

from core.table import table
from core.table.table import Argument, Op, camel_case, indented

RUST_NAMES = {"transpose_with": "swap_axes", "where": "r#where"}
RUST_LITERALS = {"False": "false", "True": "true"}
ENUM_NAMES = {
    ("indexed_scale", "op"): "UnaryOp",
    ("indexed_reduce", "op"): "BinaryOp",
    ("fft_fft", "norm"): "FftNorm",
    ("init_kaiming_uniform_", "mode"): "FanMode",
    ("mse_loss", "reduction"): "Reduction",
    ("padded_conv", "padding_mode"): "PaddingMode",
}
HAND_WRITTEN = ("index",)  # it takes masks and positions too
NO_SHORT_FORM = ("clip", "interpolate", "slice")  # with their defaults they do nothing
# Reading memory that nothing has written is undefined in Rust, and any tensor can be read in safe code.
ZEROED = {"empty": "zeros", "empty_like": "zeros_like"}
SAFETY = "// SAFETY: each handle, list and text is held by a variable that outlives the call."


@dataclass(frozen=True)
class Parameter:
    """How an argument is declared, what C is given for it, and the statement in between. `$` is its name."""

    type: str
    passed: str
    prepared: str = ""
    name: str = "$"
    default: str = ""  # in Rust, if the short form leaves it out

    def named(self, name: str) -> "Parameter":
        return Parameter(*(text.replace("$", name) for text in astuple(self)))

    @property
    def declared(self) -> str:
        return "&self" if self.name == "self" else f"{self.name}: {self.type}"


INTEGERS = Parameter("impl Integers", "$.as_ref().as_ptr(), length($.as_ref())", "let $ = $.to_list();")
PARAMETERS = {
    "Tensor": Parameter("impl Operand", "$.as_raw()", "let $ = $.to_tensor()?;"),
    "Tensors": Parameter("impl Tensors", "handles(&$), length(&$)", "let $ = held($)?;"),
    "Shape": INTEGERS,
    "Ints": INTEGERS,
    "Floats": replace(INTEGERS, type="impl Floats", prepared="let $ = $.to_floats();"),
    "Axes": Parameter("impl Axes", "$.as_ref().as_ptr(), $_count", "let ($, $_count) = $.to_axes();"),
    "Index": Parameter(
        "impl Indices",
        "$.as_ref().as_ptr().cast(), length($.as_ref()), handles(&arrays), length(&arrays)",
        "let ($, arrays) = $.to_items();",
    ),
    "Text": Parameter("&str", "$.as_ptr()", 'let $ = c_text("@", $)?;'),
    "Axis": Parameter("impl Integer", "$.to_i32()"),
    "OptionalAxis": Parameter("impl OptionalAxis", "$.to_axis()"),
    "Bound": Parameter("Option<i64>", "$.map_or(sys::TENSOR_NO_BOUND, to_bound)"),
    "DType": Parameter("DType", "$.id()"),
    "Device": Parameter("Device", "$.id()"),
    "OptionalDevice": Parameter("impl Into<Option<Device>>", "$.into().map_or(sys::TENSOR_SAME_DEVICE, Device::id)"),
    "int": Parameter("impl Integer", "$.to_i64()"),
    "float": Parameter("f64", "$"),
    "bool": Parameter("bool", "$"),
}
# Where None may be given for the default.
OPTIONAL_PARAMETERS = {
    "Tensor": Parameter("impl OptionalOperand", "or_absent($.as_deref())", "let $ = $.to_optional()?;"),
    "Text": Parameter("impl Labels", "or_null($.as_deref())", 'let $ = $.to_text("@")?;'),
    "DType": Parameter("impl Into<Option<DType>>", "$.into().map_or(sys::TENSOR_DEFAULT_DTYPE, DType::id)"),
    "Device": Parameter("impl Into<Option<Device>>", "$.into().unwrap_or_default().id()"),
}
WRITTEN = Parameter("&Tensor", "$.as_raw()")
SELF = WRITTEN.named("self")
RANGE = Parameter("impl Into<Slice>", "start, stop, step", "let [start, stop, step] = range.into().encode();", "range")

Enums = dict[tuple[str, ...], str]  # the name of each set of choices


def escaped(doc: str) -> str:
    return re.sub(r"[][*<]", r"\\\g<0>", doc)


def enums_of(ops: list[Op]) -> Enums:
    """Each is named after the oldest operation that has it, so that no later operation renames one."""
    uses = [(op.name, each) for op in sorted(ops, key=lambda op: op.since) for each in op.options if each.choices]
    usual = {each.choices: camel_case(f"{name}_{each.name}") for name, each in reversed(uses)}
    return usual | {each.choices: ENUM_NAMES[name, each.name] for name, each in uses if (name, each.name) in ENUM_NAMES}


def enum(name: str, choices: tuple[str, ...], ops: list[Op]) -> Iterator[str]:
    uses = [f"`{each.name}` of `{op.name}`" for op in ops for each in op.options if each.choices == choices]
    yield f"\n/// The choices for {', '.join(uses)}."
    yield "#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]\n#[non_exhaustive]"
    yield f"pub enum {name} {{"
    yield from (f'    /// In the other languages, "{choice}".\n    {camel_case(choice)},' for choice in choices)
    yield f"}}\n\nimpl {name} {{\n    fn name(self) -> &'static CStr {{\n        match self {{"
    yield from (f'            Self::{camel_case(choice)} => c"{choice}",' for choice in choices)
    yield "        }\n    }\n}"


def default_of(op: Op, argument: Argument) -> str:
    """What the short form passes. It spells out a lone axis, or list of them, since `..` and `-1` are short already."""
    axes = [each for each in op.options if each.type in ("Axes", "Axis", "OptionalAxis")]
    if argument.default is None or axes == [argument] or op.name in NO_SHORT_FORM:
        return ""
    if argument.default == "None" or argument.type == "Tensor":
        return ".." if argument in axes else "None"
    return RUST_LITERALS.get(argument.default, argument.default.replace("'", '"'))


def parameter(op: Op, argument: Argument, enums: Enums) -> Parameter:
    default = default_of(op, argument)
    if argument.choices:
        chosen = Parameter(enums[argument.choices], "$.name().as_ptr()")
        default = default and f"{chosen.type}::{camel_case(default[1:-1])}"
    elif argument.name == op.writes:
        chosen = WRITTEN
    elif argument.type in OPTIONAL_PARAMETERS and (argument.default or argument.may_be_null):
        chosen = OPTIONAL_PARAMETERS[argument.type]
    else:
        chosen = PARAMETERS[argument.type]
    return replace(chosen, prepared=chosen.prepared.replace("@", op.name), default=default).named(argument.name)


def parameters(op: Op, enums: Enums) -> list[Parameter]:
    types = [argument.type for argument in op.arguments]
    listed = [parameter(op, argument, enums) for argument in op.subscript_arguments]
    if op.is_method:
        listed[0] = SELF
    return [*listed[:-3], RANGE] if types[-3:] == ["Bound", "Bound", "int"] else listed


def outcome(op: Op, symbol: str, passed: str) -> tuple[str, str]:
    """What a call returns, and the expression for that."""
    if op.writes or symbol.endswith("_into"):
        return "()", f"check(unsafe {{ sys::{symbol}({passed}) }})"
    if op.returns_list:
        return "Vec<Tensor>", f"unsafe {{ adopt_list(|results, room| sys::{symbol}({passed}, results, room)) }}"
    if op.results:
        places = ", ".join(f"{name.lower()}_place" for name in op.results)
        each = f"adopt_each(|[{places}]| sys::{symbol}({passed}, {places}))"
        return f"({', '.join(['Tensor'] * len(op.results))})", f"unsafe {{ {each} }}.map(Into::into)"
    return "Tensor", f"unsafe {{ Tensor::adopt(sys::{symbol}({passed})) }}"


def function(doc: str, name: str, listed: list[Parameter], returned: str, body: list[str]) -> Iterator[str]:
    yield from (f"/// {line}".rstrip() for line in doc.splitlines())
    yield f"pub fn {name}({', '.join(each.declared for each in listed)}) -> Result<{returned}> {{"
    yield from (*indented(body), "}", "")


def description(op: Op) -> str:
    notes = [f"`self` is {op.arguments[0].name}."] * (op.is_method and len(op.inputs) > 1)
    notes += [f"It returns `({', '.join(op.results)})`."] * (len(op.results) > 1)
    notes += [
        f"For `{each.name}`, `None` is {each.default}." for each in op.inputs if each.default not in (None, "None")
    ]
    notes += ["In Rust they are zeros, since safe code can read any tensor."] * (op.name in ZEROED)
    return f"{escaped(op.doc)}\n\n{' '.join(notes)}".strip()


def functions(op: Op, enums: Enums) -> Iterator[str]:
    stem, listed = op.short_name, parameters(op, enums)
    owner, symbol = "Self::" * (stem == op.name), f"tensor_{ZEROED.get(op.name, op.name)}"
    kept = [each for each in listed if not each.default]
    whole = stem if kept == listed else f"{stem}with_" if op.gives_back else f"{stem}_with"
    link = f"[`{stem}`]({owner}{stem})"

    def form(doc: str, name: str, destination: Parameter | None = None) -> Iterator[str]:
        passed = ", ".join(each.passed for each in [destination, *listed] if each)
        returned, call = outcome(op, symbol + "_into" * bool(destination), passed)
        body = [*(each.prepared for each in listed if each.prepared), SAFETY, call]
        declared = [*listed, destination] if destination and destination != SELF else listed
        return function(doc, RUST_NAMES.get(name, name), declared, returned, body)

    def short_form(doc: str, suffix: str, returned: str) -> Iterator[str]:
        name = RUST_NAMES.get(whole + suffix, whole + suffix)
        defaults = ", ".join(f"`{each.name}` = `{each.default}`" for each in listed if each.default)
        call = f"{owner}{name}({', '.join(each.default or each.name for each in listed)})"
        doc += f"\n\nIt is [`{name}`]({owner}{name}) with {defaults}."
        return function(doc, stem + suffix, kept, returned, [call])

    if kept != listed:
        yield from short_form(description(op), "", outcome(op, symbol, "")[0])
    yield from form(description(op), whole)
    if op.has_into:
        doc = f"{link}, written to an existing tensor, which may be an operand."
        yield from form(doc, f"{stem}_into", WRITTEN.named("destination"))
    if op.has_in_place:
        if kept != listed:
            yield from short_form(f"{link}, in place.", "_", "()")
        yield from form(f"{link}, in place.", f"{whole}_", SELF)


def module(ops: list[Op]) -> Iterator[str]:
    enums = enums_of(ops)
    methods = [op for op in ops if not op.namespace and op.name not in HAND_WRITTEN]
    yield f"// {table.BANNER}"
    for choices, name in enums.items():
        yield from enum(name, choices, ops)
    for family in dict.fromkeys(op.family for op in methods):
        yield f"\n/// # Operations: {family}\nimpl Tensor {{"
        yield from indented(line for op in methods if op.family == family for line in functions(op, enums))
        yield "}"
    for namespace in dict.fromkeys(op.namespace for op in ops if op.namespace):
        yield f"\n/// {table.NAMESPACES[namespace]}\npub mod {namespace} {{\n    use super::*;\n"
        yield from indented(line for op in ops if op.namespace == namespace for line in functions(op, enums))
        yield "}"


if __name__ == "__main__":
    table.write(sys.argv[1], module(table.load()))
