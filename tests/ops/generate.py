"""Writes the operation table for the generic tests: generate.py SOURCE."""

import sys
from collections.abc import Iterator

from abi.generate import forms
from core.table import table
from core.table.table import Argument, Op

FROM_CALL = {"DType": "call.dtype", "Device": "device()", "OptionalDevice": "TENSOR_SAME_DEVICE"}
FROM_OPTION = {
    "Shape": "LIST($)",
    "Ints": "LIST($)",
    "Floats": "std::vector<double>($.begin(), $.end()).data(), $.size()",
    "Axes": "$.data(), $ == Shape{all_axes} ? TENSOR_ALL_AXES : int32_t($.size())",
    "Index": "$.data(), $.size() / 4",
    "Text": "std::string($.begin(), $.end()).c_str()",
}


def passed(op: Op, argument: Argument) -> str:
    if argument.type == "Tensor":
        return f"call.input({op.inputs.index(argument)})"
    if argument.type == "Tensors":
        return f"call.inputs.data() + {len(op.inputs)}, call.inputs.size() - {len(op.inputs)}"
    if argument.type == "DType" and argument.default and not op.creates:
        return "TENSOR_DEFAULT_DTYPE"
    if argument.type in FROM_CALL:
        return FROM_CALL[argument.type]
    listed = [option for option in op.options if option.type not in (*FROM_CALL, "Tensors")]
    names = ", ".join(f'"{choice}"' for choice in argument.choices)
    pattern = (
        f"std::vector<const char *>{{{names}}}.at($.at(0))" if names else FROM_OPTION.get(argument.type, "$.at(0)")
    )
    return pattern.replace("$", f"call.options.at({listed.index(argument)})")


def applying(op: Op, arguments: str) -> str:
    if op.returns_list:
        return f"tensor_t *made[16] = {{}}; tensor_{op.name}({arguments}, made, 16); return made[call.result];"
    if op.results:
        places = ", ".join(f"made + {i}" for i in range(len(op.results)))
        return f"tensor_t *made[16]; tensor_{op.name}({arguments}, {places}); return made[call.result];"
    return f"return tensor_{op.name}({arguments});"


def source(ops: list[Op]) -> Iterator[str]:
    yield f"// {table.BANNER}"
    yield '#include "tests/ops/rows.h"'
    yield from (f'extern "C" {form.signature()};' for op in ops if op.is_internal for form in forms(op))
    yield "const std::vector<Row> &rows() {\n  static const std::vector<Row> all = {"
    # A procedure has no result to check, quantized bytes are no values, and most samples are singular matrices and no
    # probabilities, so these have suites of their own.
    ops = [op for op in ops if op.name != "binary_cross_entropy"]
    for op in (op for op in ops if op.family != "quantized" and op.kind != "procedure" and op.namespace != "linalg"):
        arguments = ", ".join(passed(op, argument) for argument in op.arguments)
        dtypes = ", ".join(f"TENSOR_{dtype.suffix.upper()}" for dtype in table.DTYPES if op.takes(dtype))
        into = f"[](tensor_t *to, const Call &call) {{ return tensor_{op.name}_into(to, {arguments}); }}"
        yield f'    {{"{op.name}", "{op.kind}", "{op.typing}", {len(op.inputs)}, {{{dtypes}}},'
        yield f"     {str(op.is_differentiable).lower()},"
        yield f"     [](const Call &call) {{ {applying(op, arguments)} }},"
        yield f"     {into if op.has_into else 'nullptr'}}},"
    yield "  };\n  return all;\n}"


if __name__ == "__main__":
    table.write(sys.argv[1], source([op for op in table.load(with_internal=True) if op.has_entry_point]))
