"""Turns the kernels' sources into the strings that the plug-in gives NVRTC: generate.py FILE... SOURCE."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from core.ops import table
from core.ops.generate_kernels import cast_definition, definitions

DIALECTS = {"core/scalar/dialect.h": "backends/cuda/kernels/dialect.cuh"}


def expanded(path: str) -> str:
    """A file with its includes in place, and without the comments, which NVRTC would only have to read."""
    text = re.sub(r"^\s*//.*\n", "", Path(DIALECTS.get(path, path)).read_text(), flags=re.M)
    return re.sub(r'^#include "(.*)"$', lambda found: expanded(found[1]), text, flags=re.M)


def literal(text: str) -> str:
    return "\n    ".join(json.dumps(line) for line in text.splitlines(keepends=True)) or '""'


def once(name: str, definition: str) -> str:
    return f"#ifndef HAS_{name}\n#define HAS_{name}\n{definition}\n#endif\n"


def source(ops: list[table.Op], kernel_files: list[Path]) -> Iterator[str]:
    defined = definitions(ops)

    def with_callees(name: str) -> str:
        if name not in defined:
            return ""  # it is a function of core/scalar
        callees = set(re.findall(r"\btn_\w+", defined[name])) - {name}
        return "".join(map(with_callees, sorted(callees))) + once(name, defined[name])

    yield f"// {table.BANNER}"
    yield '#include "backends/cuda/sources.h"'
    prelude = expanded("core/scalar/random.h") + expanded("backends/cuda/kernels/loops.cuh")
    yield f"const char tn_prelude_source[] = {literal(prelude)};"
    for path in kernel_files:
        if path.suffix == ".cuh" and path.stem not in ("dialect", "loops"):
            yield f"const char tn_{path.stem}_source[] = {literal(expanded(str(path)))};"
    types = ", ".join(json.dumps(dtype.c_type) for dtype in table.DTYPES)
    yield f"const char *const tn_type_names[TN_DTYPE_COUNT] = {{{types}}};"

    yield "const tn_function_source tn_op_sources[TN_OP_COUNT][TN_DTYPE_COUNT] = {"
    for op in ops:
        for dtype in filter(op.kernel_for, table.DTYPES):
            name = f"tn_{op.name}_{dtype.suffix}"
            place = f"[{op.constant}][{dtype.constant}]"
            yield f'  {place} = {{"{name}", {len(op.inputs)}, {literal(with_callees(name))}}},'
    yield "};\nconst tn_function_source tn_cast_sources[TN_DTYPE_COUNT][TN_DTYPE_COUNT] = {"
    for a in table.DTYPES:
        for b in table.DTYPES:
            name = f"tn_cast_{a.suffix}_{b.suffix}"
            yield f'  [{a.constant}][{b.constant}] = {{"{name}", 1, {literal(once(name, cast_definition(a, b)))}}},'
    yield "};"


if __name__ == "__main__":
    table.write(sys.argv[-1], source(table.load(), [Path(path) for path in sys.argv[1:-1]]))
