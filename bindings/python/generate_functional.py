"""Writes the operations of networks as PyTorch spells them: generate_functional.py FUNCTIONAL_MODULE."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bindings.python.generate import IMPORTS, annotation, signature
from core.table import table
from core.table.table import Op

FAMILIES = {"activations", *(path.stem for path in Path(table.__file__).parents[1].glob("ops/nn/*.toml"))}
# PyTorch has no `inplace` for these, so what stands in that place would mean something else.
NEVER_IN_PLACE = {"logsigmoid", "sigmoid", "softplus", "softsign", "tanh"}
# Without a `dim`, PyTorch chooses an axis by the input's rank.
IMPLICIT_DIM = {"softmax", "log_softmax"}
PYTORCH_NAMES = {"x": "input", "indices": "input", "axis": "dim"}
# Tensor.unfold is another operation.
FUNCTION_NAMES = {"im2col": "unfold"}


def is_functional(op: Op) -> bool:
    has_pytorchs_form = not op.results or op.name.endswith("_with_indices")
    return op.name == "tanh" or (op.family in FAMILIES and op.is_method and has_pytorchs_form)


def function_name(op: Op) -> str:
    return FUNCTION_NAMES.get(op.name, op.name)


def pytorch_names(op: Op) -> dict[str, str]:
    """Of its arguments. The first is the input."""
    has_input = op.arguments[0].name != "indices"
    return {name: theirs for name, theirs in PYTORCH_NAMES.items() if name != "indices" or not has_input}


def takes_inplace(op: Op) -> bool:
    return op.rule == "dropout" or (op.has_in_place and op.name not in NEVER_IN_PLACE)


def definition(op: Op, names: set[str]) -> Iterator[str]:
    arguments = tuple(replace(each, name=pytorch_names(op).get(each.name, each.name)) for each in op.arguments)
    made = signature(replace(op, arguments=arguments), is_method=False)
    for place, each in enumerate(arguments):
        if each.default == "()":
            made.parameters[place] = f"{each.name}: {annotation(op, each)} | None = None"
            made.body += [f"if {each.name} is None:", f"    {each.name} = ()"]
    if op.name in IMPLICIT_DIM:
        made.parameters[1] = "dim: int | None = None"
        made.body += ["if dim is None:", f"    dim = implicit_dim({op.name!r}, input)"]
    passed = ", ".join(made.passed)
    if takes_inplace(op):
        made.parameters[0] = "input: Tensor"
        made.parameters.append("inplace: bool = False")
        writing = f"native.tensor_{op.name}_into(input, {passed})"
        writing = writing if op.has_into else f"write_back(input, native.tensor_{op.name}({passed}), training)"
        made.body += ["if inplace:", f"    {writing}", "    return input"]
    returned = "tuple[Tensor, ...]" if op.results else "Tensor"
    if f"{op.name}_with_indices" in names:
        made.parameters.append("return_indices: bool = False")
        made.body += ["if return_indices:", f"    return native.tensor_{op.name}_with_indices({passed})"]
        returned = "Any"
    return made.lines(function_name(op), returned, op.doc, [f"return native.tensor_{op.name}({passed})"])


def module(ops: list[Op]) -> Iterator[str]:
    yield '"""The operations of networks, with PyTorch\'s names and arguments."""\n'
    yield f"# {table.BANNER}\n{IMPORTS.replace('from .', 'from ..')}"
    yield "from ._pytorch_forms import implicit_dim, pad, write_back\n"
    yield f"__all__ = {['pad', *map(function_name, ops)]}"
    yield "__dir__ = __all__.copy"
    for op in ops:
        yield from ("", "", *definition(op, {each.name for each in ops}))


if __name__ == "__main__":
    table.write(sys.argv[1], module([op for op in table.load() if is_functional(op)]))
