"""Writes the public header, the operations' entry points and the export map.

generate.py API_HEADER PART...  EXPORT_MAP HEADER ENTRY_POINTS
"""

import itertools
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from core.table import table
from core.table.table import Argument, Op

WIDTH = 118
USUAL_LISTS = {"Shape": ("shape", "rank"), "Index": ("items", "item_count")}
LIST_ITEMS = {"Tensors": "const tensor_t *const *", "Floats": "const double *"}
C_TYPES = {
    **dict.fromkeys(("Axis", "OptionalAxis"), "int32_t "),
    **dict.fromkeys(("Bound", "int"), "int64_t "),
    **dict.fromkeys(("Device", "OptionalDevice"), "tensor_device_t "),
    **dict.fromkeys(("Text", "Choice"), "const char *"),
    "Tensor": "const tensor_t *",
    "DType": "tensor_dtype_t ",
    "float": "double ",
    "bool": "bool ",
}


def list_names(argument: Argument) -> tuple[str, str]:
    """Of the two parameters that stand for a list."""
    if argument.type == "Axes" and argument.name in ("axis", "axes"):
        return "axes", "axis_count"
    return USUAL_LISTS.get(argument.type, (argument.name, f"{argument.name.removesuffix('s') or argument.name}_count"))


def parameters(argument: Argument, is_written: bool = False) -> list[str]:
    if argument.type in C_TYPES:
        return [("tensor_t *" if is_written else C_TYPES[argument.type]) + argument.name]
    items, length = list_names(argument)
    return [LIST_ITEMS.get(argument.type, "const int64_t *") + items, f"int32_t {length}"]


@dataclass(frozen=True)
class Form:
    """One C function of an operation."""

    op: Op
    suffix: str

    @property
    def name(self) -> str:
        return f"tensor_{self.op.name}{self.suffix}"

    def signature(self) -> str:
        op = self.op
        arguments = op.inputs if self.suffix == "_all" else op.arguments
        listed = [text for argument in arguments for text in parameters(argument, argument.name == op.writes)]
        returned = "tensor_status " if self.suffix == "_into" or op.results or op.writes else "tensor_t *"
        if self.suffix == "_into":
            listed.insert(0, "tensor_t *destination")
        if op.returns_list:
            returned, listed = "int64_t ", [*listed, "tensor_t **results", "int64_t capacity"]
        else:
            listed += [f"tensor_t **{name}" for name in op.results]
        return f"{returned}{self.name}({', '.join(listed)})"


def forms(op: Op) -> list[Form]:
    return [Form(op, suffix) for suffix, has in (("", True), ("_all", op.has_all), ("_into", op.has_into)) if has]


def comment(op: Op) -> str:
    """The operation's line, with what a C signature cannot show."""
    notes = op.choice_notes()
    notes += ["NULL labels pair axes from the left."] * any(each.may_be_null for each in op.options)
    notes += [f"`{each.name}` is optional." for each in op.inputs if each.default == "None"]
    notes += [
        f"`{each.name}` is {each.default} unless given." for each in op.inputs if each.default not in (None, "None")
    ]
    return " ".join([op.doc, *notes])


def declarations(ops: list[Op]) -> Iterator[str]:
    for family, members in itertools.groupby(ops, lambda op: op.family):
        yield f"/* ---- Operations: {family} ---- */\n"
        for op in members:
            yield textwrap.fill(f"/** {comment(op)} */", WIDTH, subsequent_indent=" * ")
            for form in forms(op):
                start, *rest = form.signature().replace(" ", "\0").split(",\0")
                text = textwrap.fill(
                    ", ".join([start, *rest]) + ";", WIDTH, subsequent_indent=" " * (start.index("(") + 1)
                )
                yield text.replace("\0", " ")
            yield ""


def with_parts(api: str, paths: list[str]) -> str:
    """Puts each part in place of its #include. One that the core shares has a comment of its own before its guard."""
    texts = {path: Path(path).read_text().replace("#include <stdint.h>\n\n", "") for path in paths}
    while found := next((path for path in paths if f'#include "{path}"\n' in api), None):
        api = api.replace(f'#include "{found}"\n', texts[found][max(texts[found].find("#ifndef"), 0) :])
    return api


def header(api: str, ops: list[Op]) -> str:
    return api.replace('#include "abi/operations.h"\n', "\n".join(declarations(ops)))


def taking(op: Op, option: Argument) -> str | None:
    """The check that fills a field of the options, where it needs one."""
    name, field = option.name, f"&options.{option.name}"
    if option.type not in C_TYPES:
        return f"tn_take_{option.type.lower()}({', '.join(list_names(option))}, {field})"
    if option.type == "Choice":
        usual = option.choices.index(option.default.strip("'")) if option.default else -1
        return f'tn_take_choice("{name}", {name}, "{", ".join(option.choices)}", {usual}, {field})'
    if option.type == "Text" and option.default is None and not option.may_be_null:
        return f'tn_take_text("{name}", options.{name} = {name})'
    dtypes = "any_dtype" if "reads_blocks" in op.traits else "dtype"
    return f"tn_take_{dtypes}({name}, {field})" if option.type == "DType" else None


def resolving(operand: Argument) -> str:
    if operand.default is None:
        return f"tn_resolve({operand.name})"
    number = "tn_real_number" if "." in operand.default else "tn_integer"
    absent = "&tn_absent" if operand.default == "None" else f"{number}({operand.default})"
    return f"({operand.name} == TN_NONE ? {absent} : tn_resolve({operand.name}))"


def casting(form: Form) -> Iterator[str]:
    """The calls that apply autocast to its operands. What goes to an existing tensor is left alone, as in PyTorch."""
    op = form.op
    if not op.autocast or form.suffix == "_into":
        return
    policy = f"TN_AUTOCAST_{op.autocast.upper().replace(' ', '_')}"
    if op.inputs:
        yield f"tn_autocast({policy}, inputs, {len(op.inputs)})"
    for name in (option.name for option in op.options if option.type == "Tensors"):
        yield f"tn_autocast({policy}, (tn_tensor **)options.{name}.items, options.{name}.length)"


def running(form: Form) -> tuple[str, str]:
    """The expression that does the work once `valid` is known, and what follows tn_given_null for a failure."""
    op = form.op
    operation, rest = f"&tn_ops[{op.constant}]", f"inputs, {'&options' if op.options else 'NULL'}"
    if op.returns_list:
        return f"tn_hand_out_list({operation}, {rest}, valid, results, capacity)", ", -1"
    if op.results:
        return f"tn_hand_out_each({operation}, {rest}, valid, (tensor_t **[]){{{', '.join(op.results)}}})", ""
    if op.writes:
        return f'tn_finish("{op.name}", valid ? tn_apply_procedure({operation}, {rest}) : tn_error_status())', ""
    if form.suffix == "_into":
        applied = f"tn_apply_into({operation}, tn_resolve(destination), {rest})"
        return f'tn_finish("{op.name}", valid ? {applied} : tn_error_status())', ""
    return f'tn_hand_out("{op.name}", valid ? tn_apply({operation}, {rest}) : NULL)', ", NULL"


def body(form: Form) -> Iterator[str]:
    op = form.op
    if form.suffix == "_all":
        dtype = ", TENSOR_DEFAULT_DTYPE" * (op.options[-1].type == "DType")
        yield f"return tensor_{op.name}({op.inputs[0].name}, NULL, TENSOR_ALL_AXES, false{dtype});"
        return
    work, failure = running(form)
    lists = [option for option in op.options if option.type == "Tensors"]
    casts = list(casting(form))
    has_temporaries = bool(casts) or any(operand.default not in (None, "None") for operand in op.inputs)
    nulls = ["!destination"] * (form.suffix == "_into") + [f"!{operand.name}" for operand in op.inputs]
    nulls += [f"tn_holds_null({', '.join(list_names(each))})" for each in lists]

    yield from (f"if ({name}) *{name} = NULL;" for name in op.results if not op.returns_list)
    if nulls:
        yield f'if ({" || ".join(nulls)}) return tn_given_null("{op.name}"){failure};'
    yield "tn_timing timing;"
    yield "tn_begin_timed(&timing);"
    yield from ["size_t watermark = tn_temporaries_watermark();"] * has_temporaries
    yield f"tn_tensor *inputs[] = {{{', '.join(map(resolving, op.inputs)) or 'NULL'}}};"
    if op.options:
        plain = ", ".join(f".{option.name} = {option.name}" for option in op.options if not taking(op, option))
        yield f"{op.options_type} options = {{{plain or 0}}};"
    checks = [check for option in op.options if (check := taking(op, option))] + casts
    yield f"bool valid = {' && '.join(checks) or 'true'};"
    yield f"__auto_type outcome = {work};"
    yield from (f"tn_drop_tensors(options.{each.name});" for each in lists)
    yield from ["tn_temporaries_release(watermark);"] * has_temporaries
    yield f'tn_end_timed(&timing, "{op.name}", false);'
    yield "return outcome;"


def entry_points(ops: list[Op]) -> Iterator[str]:
    yield f"// {table.BANNER}"
    yield '#include "abi/entry.h"'
    yield '#include "core/table/table.h"'
    yield '#include "core/tape/autocast.h"'
    for op in ops:
        for form in forms(op):
            yield from (f"{form.signature()} {{", *(f"  {line}" for line in body(form)), "}")


def export_map(api: str, ops: list[Op]) -> Iterator[str]:
    """A hand-written function belongs to version 1, unless its comment ends "Since version N."."""
    declared = re.findall(r"(?:Since[\s*]+version[\s*]+(\d+)\.\s+)?\*/\n[\w ]+\*?\b((?:tensor|tape)_\w+)\(", api)
    versions = {name: int(version or 1) for version, name in declared}
    versions |= {form.name: op.since for op in ops for form in forms(op)}
    for version in sorted(set(versions.values())):
        yield f"TENUTO_{version} {{\n  global:"
        yield from (f"    {name};" for name in sorted(versions) if versions[name] == version)
        yield "  local:\n    *;\n};" if version == 1 else f"}} TENUTO_{version - 1};"


if __name__ == "__main__":
    api_path, *part_paths, map_path, header_path, entry_points_path = sys.argv[1:]
    api_text, operations = with_parts(Path(api_path).read_text(), part_paths), table.load()
    Path(header_path).write_text(header(api_text, operations))
    table.write(entry_points_path, entry_points([op for op in table.load(with_internal=True) if op.has_entry_point]))
    table.write(map_path, export_map(api_text, operations))
