"""Writes the operation table for the generic tests: generate.py SOURCE."""

import sys
from collections.abc import Iterator

from core.ops import table
from core.ops.table import Op


def arguments(op: Op) -> Iterator[str]:
    inputs, options = iter(range(len(op.inputs))), iter(range(len(op.options)))
    for argument in op.arguments:
        if argument.type == "Tensor":
            yield f"call.inputs.at({next(inputs)})"
        elif argument.type in ("DType", "Device"):
            yield "call.dtype" if argument.type == "DType" else "device()"
        else:
            option = f"call.options.at({next(options)})"
            length = {
                "Shape": f"{option}.size()",
                "Axes": f"{option} == Shape{{all_axes}} ? TENSOR_ALL_AXES : int32_t({option}.size())",
                "Index": f"{option}.size() / 4",
            }.get(argument.type)
            yield f"{option}.data(), {length}" if length else f"{option}.at(0)"


def source(ops: list[Op]) -> Iterator[str]:
    yield f"// {table.BANNER}"
    yield '#include "tests/ops/rows.h"'
    yield "const std::vector<Row> &rows() {\n  static const std::vector<Row> all = {"
    for op in ops:
        passed = ", ".join(arguments(op))
        dtypes = ", ".join(f"TENSOR_{dtype.suffix.upper()}" for dtype in table.DTYPES if op.takes(dtype))
        follows = op.kind in table.IMPLIED_GRADIENTS
        places = ", ".join(str(place) for place, x in enumerate(op.inputs) if follows or x.name in op.gradients)
        into = f"[](tensor_t *to, const Call &call) {{ return tensor_{op.name}_into(to, {passed}); }}"
        yield f'    {{"{op.name}", "{op.kind}", "{op.typing}", {len(op.inputs)}, {{{dtypes}}}, {{{places}}},'
        yield f"     [](const Call &call) {{ return tensor_{op.name}({passed}); }},"
        yield f"     {into if op.has_into else 'nullptr'}}},"
    yield "  };\n  return all;\n}"


if __name__ == "__main__":
    table.write(sys.argv[1], source(table.load()))
