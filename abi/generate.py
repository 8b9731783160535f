"""Writes the public header, the operations' entry points and the export map.

generate.py API_HEADER CONSTANTS_HEADER  EXPORT_MAP HEADER ENTRY_POINTS
"""

import itertools
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from core.ops import table
from core.ops.table import Argument, Op

WIDTH = 118
LIST_PARAMETERS = {"Shape": ("shape", "rank"), "Axes": ("axes", "axis_count"), "Index": ("items", "item_count")}
C_TYPES = {
    "Tensor": "const tensor_t *",
    "Axis": "int32_t ",
    "Bound": "int64_t ",
    "DType": "tensor_dtype_t ",
    "Device": "tensor_device_t ",
    "int": "int64_t ",
    "bool": "bool ",
}


def parameters(argument: Argument) -> list[str]:
    if argument.type in LIST_PARAMETERS:
        items, length = LIST_PARAMETERS[argument.type]
        return [f"const int64_t *{items}", f"int32_t {length}"]
    return [C_TYPES[argument.type] + argument.name]


@dataclass(frozen=True)
class Form:
    """One C function of an operation."""

    op: Op
    suffix: str

    @property
    def name(self) -> str:
        return f"tensor_{self.op.name}{self.suffix}"

    def signature(self) -> str:
        arguments = self.op.inputs if self.suffix == "_all" else self.op.arguments
        listed = [text for argument in arguments for text in parameters(argument)]
        if self.suffix == "_into":
            return f"tensor_status {self.name}(tensor_t *destination, {', '.join(listed)})"
        return f"tensor_t *{self.name}({', '.join(listed)})"


def forms(op: Op) -> list[Form]:
    return [Form(op, suffix) for suffix, has in (("", True), ("_all", op.has_all), ("_into", op.has_into)) if has]


def declarations(ops: list[Op]) -> Iterator[str]:
    for family, members in itertools.groupby(ops, lambda op: op.family):
        yield f"/* ---- Operations: {family} ---- */\n"
        for op in members:
            yield textwrap.fill(f"/** {op.doc} */", WIDTH, subsequent_indent=" * ")
            for form in forms(op):
                start, *rest = form.signature().replace(" ", "\0").split(",\0")
                text = textwrap.fill(
                    ", ".join([start, *rest]) + ";", WIDTH, subsequent_indent=" " * (start.index("(") + 1)
                )
                yield text.replace("\0", " ")
            yield ""


def header(api: str, constants: str, ops: list[Op]) -> str:
    constants = constants[constants.index("/* ---- ") : constants.rindex("#endif")].rstrip()
    api = api.replace(
        '#include "core/base/constants.h"',
        f"#ifndef TENUTO_CONSTANTS\n#define TENUTO_CONSTANTS\n\n{constants}\n\n#endif",
    )
    return api.replace('#include "abi/operations.h"\n', "\n".join(declarations(ops)))


def taking(option: Argument) -> str | None:
    """The check that fills a field of the options, where it needs one."""
    if option.type in LIST_PARAMETERS:
        return f"tn_take_{option.type.lower()}({', '.join(LIST_PARAMETERS[option.type])}, &options.{option.name})"
    return f"tn_take_dtype({option.name}, &options.{option.name})" if option.type == "DType" else None


def entry_point(form: Form) -> Iterator[str]:
    op, into = form.op, form.suffix == "_into"
    yield f"{form.signature()} {{"
    if form.suffix == "_all":
        yield f"  return tensor_{op.name}({op.inputs[0].name}, NULL, TENSOR_ALL_AXES, false);\n}}"
        return
    handles = ["destination"] * into + [argument.name for argument in op.inputs]
    if handles:
        yield f'  if (!{" || !".join(handles)}) return tn_given_null("{op.name}"){"" if into else ", NULL"};'
    yield f"  tn_tensor *inputs[] = {{{', '.join(f'tn_resolve({x.name})' for x in op.inputs) or 'NULL'}}};"
    if op.options:
        plain = ", ".join(f".{option.name} = {option.name}" for option in op.options if not taking(option))
        yield f"  {op.options_type} options = {{{plain or 0}}};"
    checks = " && ".join(filter(None, map(taking, op.options))) or "true"
    row, rest = f"&tn_ops[{op.constant}]", f"inputs, {'&options' if op.options else 'NULL'}"
    if into:
        applied = f"tn_apply_into({row}, tn_resolve(destination), {rest})"
        yield f'  return tn_finish("{op.name}", {checks} ? {applied} : tn_error_status());\n}}'
    else:
        yield f'  return tn_hand_out("{op.name}", {checks} ? tn_apply({row}, {rest}) : NULL);\n}}'


def entry_points(ops: list[Op]) -> Iterator[str]:
    yield f"// {table.BANNER}"
    yield '#include "abi/entry.h"'
    yield '#include "core/ops/table.h"'
    for op in ops:
        for form in forms(op):
            yield from entry_point(form)


def export_map(api: str, ops: list[Op]) -> Iterator[str]:
    """A hand-written function belongs to version 1, unless its comment ends "Since version N."."""
    declared = re.findall(r"(?:Since version (\d+)\. )?\*/\n[\w ]+\*?\b((?:tensor|tape)_\w+)\(", api)
    versions = {name: int(version or 1) for version, name in declared}
    versions |= {form.name: op.since for op in ops for form in forms(op)}
    for version in sorted(set(versions.values())):
        yield f"TENUTO_{version} {{\n  global:"
        yield from (f"    {name};" for name in sorted(versions) if versions[name] == version)
        yield "  local:\n    *;\n};" if version == 1 else f"}} TENUTO_{version - 1};"


if __name__ == "__main__":
    api_text, constants_text = (Path(path).read_text() for path in sys.argv[1:3])
    rows = table.load()
    Path(sys.argv[4]).write_text(header(api_text, constants_text, rows))
    table.write(sys.argv[5], entry_points(rows))
    table.write(sys.argv[3], export_map(api_text, rows))
