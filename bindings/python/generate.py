"""Writes each operation as a Python function and method, and tells SWIG what the header cannot.

generate.py OPERATIONS_MODULE NAMESPACE_MODULE... INTERFACE
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from core.table import table
from core.table.table import Argument, Op, indented

ANNOTATIONS = {
    **dict.fromkeys(("Shape", "Ints"), "Ints"),
    **dict.fromkeys(("Axis", "int"), "int"),
    **dict.fromkeys(("OptionalAxis", "Bound"), "int | None"),
    **dict.fromkeys(("Device", "OptionalDevice"), "str | None"),
    "Tensor": "Operand",
    "Tensors": "Iterable[Operand]",
    "Axes": "Ints | None",
    "Index": "Key",
    "DType": "DTypeLike",
    "Text": "str",
    "float": "float",
    "Floats": "float | Sequence[float]",
    "bool": "bool",
}
FOR_NONE = {"OptionalAxis": "native.NO_AXIS", "OptionalDevice": "native.SAME_DEVICE"}
# The standard leaves out the sizes of a transform with None, where the table has an empty list.
NONE_IS_EMPTY = {"s"}
# PyTorch's default for these switches is None.
NONE_IS_FALSE = {"align_corners", "recompute_scale_factor"}

# Operations whose Python signature is more than the table's, and is written in _signatures.py, or in _NAMESPACE.py.
BY_HAND = {"astype", "indexed_add", "randint", "randint_like", "reshape", "tensordot", "to_device"}
# In NumPy and PyTorch these are attributes, and the receiver of `where` is not the condition.
NO_METHOD = {"real", "imag", "where"}
ALWAYS_STABLE = {"sort", "argsort"}
SPREADS = {"std", "var", "nanstd", "nanvar"}
# In these places PyTorch has `unbiased`, and it and NumPy have diff's n.
ONLY_BY_NAME = {
    *(f"{name}.{argument}" for name in SPREADS for argument in ("keepdims", "correction")),
    *(f"diff.{argument}" for argument in ("axis", "n", "prepend", "append")),
}
# With dim=, PyTorch gives the indices too; and its median is the lower of the middle two.
PAIRS_IN_PYTORCH = {"max", "min", "sort"}
MEDIANS = {"median", "nanmedian"}
# In these PyTorch has `dim`, or NumPy an absolute tolerance.
ONLY_BY_NAME |= {"linalg_matrix_norm.keepdims", "linalg_matrix_rank.rtol"}
# An order is a number or a word, which C takes as text.
ORDERS = ("linalg_matrix_norm.ord", "linalg_norm.ord", "linalg_cond.p")
CONVERSIONS = {
    "max.axis": "axes_of_extreme",
    "min.axis": "axes_of_extreme",
    "pad.widths": "flattened",
    "padding": "named_padding",
    **dict.fromkeys(ORDERS, "order_text"),
    "linalg_trace.offset": "saturated",
    **dict.fromkeys(("eye.k", "tril.k", "triu.k", "diagonal.offset", "trace.offset"), "saturated"),
    **dict.fromkeys(
        ("quantile.q", "nanquantile.q", "histogram.bins", "histogram.range", "histogram.weights"), "unrounded"
    ),
    **dict.fromkeys(("bincount.weights", "cov.aweights", "interp.x", "interp.xp", "interp.fp"), "unrounded"),
}

# PyTorch's names for arguments, of any operation or of one.
KEYWORD_ALIASES = {
    "axis": "dim", "axes": "dims", "axis0": "dim0", "axis1": "dim1", "start_axis": "start_dim", "end_axis": "end_dim",
    "keepdims": "keepdim", "flip.axis": "dims", "roll.axis": "dims", "roll.shift": "shifts", "tile.repetitions": "dims",
    "diagonal.axis0": "dim1", "diagonal.axis1": "dim2", "diag.k": "diagonal", "tril.k": "diagonal",
    "triu.k": "diagonal", "scatter.source": "src", "scatter_add.source": "src", "linspace.num": "steps",
    "quantile.method": "interpolation", "nanquantile.method": "interpolation", "histogram.weights": "weight",
    **{f"fft_{way}fft{axes}.axes": "dim" for way in ("", "i", "r", "ir") for axes in ("n", "2", "shift")},
    "linalg_pinv.rtol": "rcond", "linalg_lstsq.rtol": "rcond",
}  # fmt: skip
# PyTorch's and NumPy's names for operations.
ALIASES = {
    "abs": "absolute", "acos": "arccos", "acosh": "arccosh", "asin": "arcsin", "asinh": "arcsinh", "atan": "arctan",
    "atan2": "arctan2", "atanh": "arctanh", "bitwise_invert": "bitwise_not", "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift", "broadcast_arrays": "broadcast_tensors", "clip": "clamp",
    "concat": "cat concatenate", "conj": "conjugate", "copy": "clone", "cumulative_prod": "cumprod",
    "cumulative_sum": "cumsum", "divide": "div true_divide", "equal": "eq", "expand_dims": "unsqueeze",
    "flatten": "ravel", "greater": "gt", "greater_equal": "ge", "less": "lt", "less_equal": "le", "matmul": "mm bmm",
    "moveaxis": "movedim", "multiply": "mul", "negative": "neg", "not_equal": "ne",
    "permute_dims": "permute", "pow": "power", "repeat": "repeat_interleave", "subtract": "sub",
    "transpose": "swapaxes", "unique_values": "unique", "unstack": "unbind",
}  # fmt: skip

IMPORTS = """from __future__ import annotations

from . import _native as native
from ._arguments import MISSING, flattened, named_padding, order_text, saturated, sizes_first, unrounded, unwrapped
from ._generator import Generator, drawing
from ._pytorch import axes_of_extreme, correction_of, reduced_dims, refuse_lower_median

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any, Literal, NamedTuple

    from ._tensor import Tensor
    from ._typing import DTypeLike, Ints, Key, Operand
"""


def annotation(op: Op, argument: Argument) -> str:
    if argument.name == op.writes:
        return "Tensor"
    if argument.name == "padding":
        return "Ints | str"
    if f"{op.name}.{argument.name}" in ORDERS:
        return "float | str | None"
    if op.has_unlabelled_form and argument is op.arguments[1]:
        return "str | Tensor | None"
    own = f"Literal{list(argument.choices)}" if argument.choices else ANNOTATIONS[argument.type]
    return optional(own) if default_of(op, argument) == "None" else own


def optional(annotation: str) -> str:
    return annotation if annotation.endswith(("None", "DTypeLike")) else f"{annotation} | None"


def default_of(op: Op, argument: Argument) -> str | None:
    return "None" if argument.may_be_null or argument.name in NONE_IS_EMPTY | NONE_IS_FALSE else argument.default


@dataclass
class Signature:
    """The parameters of one function, and what it passes on to the extension."""

    parameters: list[str] = field(default_factory=list)
    keywords: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)

    def add(self, op: Op, argument: Argument) -> None:
        name, own, default = argument.name, annotation(op, argument), default_of(op, argument)
        alias = KEYWORD_ALIASES.get(f"{op.name}.{name}", KEYWORD_ALIASES.get(name))
        if default is None and (alias or any("=" in each for each in self.parameters)):
            default = "MISSING"
        listed = self.keywords if f"{op.name}.{name}" in ONLY_BY_NAME else self.parameters
        listed.append(f"{name}: {own}" + (f" = {default}" if default else ""))
        if alias:
            absent = "MISSING" if op.name in SPREADS and alias == "dim" else "None"  # var(dim=None) is PyTorch's too
            is_reduced = alias == "dim" and argument.type == "Axes" and any(x.name == "keepdims" for x in op.options)
            self.keywords.append(f"{alias}: {optional(own)} = {absent}")
            given = f"reduced_dims({op.name!r}, dim)" if is_reduced else alias
            self.body += [f"if {alias} is not {absent}:", f"    {name} = {given}"]
        if argument.type in FOR_NONE:
            name = f"{FOR_NONE[argument.type]} if {name} is None else {name}"
        if name in NONE_IS_EMPTY:
            name = f"() if {name} is None else {name}"
        if name in NONE_IS_FALSE:
            name = f"False if {name} is None else {name}"
        conversion = CONVERSIONS.get(f"{op.name}.{name}", CONVERSIONS.get(name))
        self.passed.append(f"{conversion}({name})" if conversion else name)

    def lines(self, name: str, returned: str, doc: str, ending: list[str]) -> Iterator[str]:
        star = ["*"] if self.keywords and not any(each.startswith("*") for each in self.parameters) else []
        yield f"def {name}({', '.join(self.parameters + star + self.keywords)}) -> {returned}:"
        yield from indented([repr(doc), *self.body, *ending])


def heed_pytorch(op: Op, made: Signature) -> None:
    """A keyword that only PyTorch has brings PyTorch's defaults with it, or is refused."""
    if op.name in SPREADS:
        made.keywords.remove("correction: float = 0.0")
        made.keywords += ["correction: float | None = None", "unbiased: bool | None = None"]
        made.body.append(f"correction = correction_of({op.name!r}, correction, unbiased, dim, keepdim)")
    if op.name in MEDIANS:
        made.body += ["if dim is not None or keepdim is not None:", f"    refuse_lower_median({op.name!r})"]
    if op.name == "diagonal":
        made.body += [
            "if (dim1 is None) != (dim2 is None):",
            "    axis0, axis1 = dim1 or 0, 1 if dim2 is None else dim2",
        ]


def signature(op: Op, is_method: bool) -> Signature:
    made = Signature(["self"], passed=["self"]) if is_method else Signature()
    arguments = op.subscript_arguments[is_method:]
    types = [each.type for each in op.arguments]
    for argument in arguments:
        if argument.type == "Tensors" and (op.returns_list or argument is arguments[-1]):
            made.parameters.append(f"*{argument.name}: Operand | Iterable[Operand]")
            made.passed.append(f"unwrapped({argument.name})")
        else:
            made.add(op, argument)
    # Sizes may be listed bare, as in x.view(2, 3) and zeros(2, 3).
    if types in (["Tensor", "Shape"], ["Tensor", "Axes"], ["Tensor", "Ints"]):
        made.parameters.append("*more: int")
        made.passed[-1] = "({0},) + more if more else {0}".format(made.passed[-1])
    if types == ["Shape", "DType", "Device"]:
        made.parameters.insert(1, "*more: int | DTypeLike")
        made.body += ["if more:", "    shape, dtype, device = sizes_first(shape, more, dtype, device)"]
    if op.has_unlabelled_form:
        made.body += [
            "if b is MISSING and not isinstance(a_labels, str | None):",
            "    b, a_labels = a_labels, None",
        ]
    heed_pytorch(op, made)
    made.keywords += ["stable: bool = True"] * (op.name in ALWAYS_STABLE)
    return made


def definition(op: Op, is_method: bool) -> Iterator[str]:
    made = signature(op, is_method)
    passed, named = ", ".join(made.passed), op.result_class
    function = f"native.tensor_{op.name}"
    if "draws" in op.traits:
        made.keywords.append("generator: Generator | None = None")
        function = f"({function} if generator is None else drawing(generator, {function}))"
    result = f"{function}({passed})"
    ending = [result if op.writes else f"return {named}._make({result})" if named else f"return {result}"]
    ending += [f"return {made.passed[0]}"] * op.gives_back
    if op.name in PAIRS_IN_PYTORCH:
        # An array has no method that sorts in descending order.
        spelled = "dim is not None" + (" or descending" * is_method if op.name == "sort" else " or keepdim is not None")
        ending = [f"values = {result}", f"return native.as_pytorchs_pair(values) if {spelled} else values"]
    if op.creates:
        made.keywords.append("requires_grad: bool = False")
        ending = [f"new = {result}", "return new.requires_grad_() if requires_grad else new"]
    if op.has_into and not is_method:
        made.keywords.append("out: Tensor | None = None")
        made.body += ["if out is not None:", f"    native.tensor_{op.name}_into(out, {passed})", "    return out"]
    returned = "None" if op.writes else named or ("tuple[Tensor, ...]" if op.results else "Tensor")
    if op.gives_back:
        returned = "Self" if is_method else "Tensor"
    return made.lines(op.short_name, returned, op.doc, ending)


def in_place(op: Op) -> Iterator[str]:
    made = signature(op, is_method=True)
    ending = [f"native.tensor_{op.name}_into(self, {', '.join(made.passed)})", "return self"]
    return made.lines(f"{op.name}_", "Self", f"{op.name}, in place. {op.doc}", ending)


def names(op: Op) -> list[str]:
    return [op.short_name, *ALIASES.get(op.name, "").split()]


def aliases(op: Op, suffix: str = "") -> list[str]:
    return [f"{alias}{suffix} = {op.short_name}{suffix}" for alias in names(op)[1:]]


def methods(op: Op) -> Iterator[str]:
    if op.is_method and op.name not in NO_METHOD:
        yield from ("", *definition(op, is_method=True), *aliases(op))
    if op.has_in_place:
        yield from ("", *in_place(op), *aliases(op, "_"))


def result_classes(ops: list[Op]) -> Iterator[str]:
    """It goes on with the `if` that IMPORTS ends in."""
    several = {op.result_class: op.results for op in ops if op.result_class}
    for named, fields in several.items():
        yield from indented([f"class {named}(NamedTuple):", *(f"    {each}: Tensor" for each in fields)])
    yield "else:\n    from collections import namedtuple\n"
    yield from (f"    {named} = namedtuple({named!r}, {fields})" for named, fields in several.items())


def operations_module(ops: list[Op]) -> Iterator[str]:
    yield f'"""{table.BANNER}"""\n\n{IMPORTS}    from typing import Self\n'
    yield from result_classes(ops)
    yield "\nfrom ._base import Base\n"
    yield f"__all__ = {[name for op in ops for name in names(op)]}"
    for op in ops:
        yield from ("", "", *definition(op, is_method=False), *aliases(op))
    yield "\n\nclass Methods(Base):"
    for op in ops:
        yield from indented(methods(op))


def namespace_module(namespace: str, ops: list[Op]) -> Iterator[str]:
    yield f'"""{table.NAMESPACES[namespace]}"""\n\n# {table.BANNER}\n{IMPORTS}'
    yield from result_classes(ops)
    yield f"\nfrom . import _{namespace}\nfrom ._{namespace} import *\n"
    yield f"__all__: list[str] = {[name for op in ops for name in names(op)]}"
    yield f"__all__ += _{namespace}.__all__\n__dir__ = __all__.copy"
    for op in ops:
        yield from ("", "", *definition(op, is_method=False), *aliases(op))


def work_of(op: Op) -> str:
    """A range or a matrix is made from numbers, which do not say how long that takes."""
    has_sizes = op.is_method or any(option.type == "Shape" for option in op.options)
    has_tensors = any(each.type in ("Tensor", "Tensors") for each in op.arguments)
    is_known = has_sizes or (has_tensors and not op.creates)
    return "0" if op.kind == "view" else "_global_work" if is_known else "INFINITY"


def typemap(argument: Argument) -> str | None:
    """The macro of typemaps.i for an argument whose C type does not say what it is."""
    name = argument.name
    if argument.type in ("Ints", "Floats", "Tensors"):
        return f"PY_{argument.type.upper()}({name}, {name.removesuffix('s') or name}_count)"
    if argument.type == "Tensor" and argument.default == "None":
        return f"PY_OPTIONAL({name})"
    return f"PY_BOUND({name})" if argument.type == "Bound" else None


def interface(ops: list[Op]) -> Iterator[str]:
    yield from sorted({line for op in ops for argument in op.arguments if (line := typemap(argument))})
    for op in ops:
        macro = "PY_GIVES_LIST" if op.returns_list else "PY_GIVES_SEVERAL" if op.results else "PY_WORKS"
        for suffix in ["", *["_into"] * op.has_into]:
            yield f"{macro}(tensor_{op.name}{suffix}, {work_of(op)})"
        yield from [f"%ignore tensor_{op.name}_all;"] * op.has_all


if __name__ == "__main__":
    operations = table.load()
    generated = [op for op in operations if op.name not in BY_HAND]
    table.write(sys.argv[1], operations_module([op for op in generated if not op.namespace]))
    table.write(sys.argv[-1], interface(operations))
    for path in sys.argv[2:-1]:
        stem = Path(path).stem
        table.write(path, namespace_module(stem, [op for op in generated if op.namespace == stem]))
