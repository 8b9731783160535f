"""Reads and checks the operation table, the TOML files under core. docs/internals/operations.md has its fields."""

import ast
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BANNER = "Generated from the operation table. Do not edit."


@dataclass(frozen=True)
class DType:
    suffix: str
    name: str
    c_type: str
    kind: str

    @property
    def constant(self) -> str:
        return f"TN_{self.suffix.upper()}"

    @property
    def is_half(self) -> bool:
        return self.suffix in ("f16", "bf16")


DTYPES = [
    DType("bool", "bool", "uint8_t", "boolean"),
    *(DType(f"i{bits}", f"int{bits}", f"int{bits}_t", "signed") for bits in (8, 16, 32, 64)),
    *(DType(f"u{bits}", f"uint{bits}", f"uint{bits}_t", "unsigned") for bits in (8, 16, 32, 64)),
    DType("f16", "float16", "uint16_t", "real"),
    DType("bf16", "bfloat16", "uint16_t", "real"),
    DType("f32", "float32", "float", "real"),
    DType("f64", "float64", "double", "real"),
    DType("c64", "complex64", "tn_c64", "complex"),
    DType("c128", "complex128", "tn_c128", "complex"),
]

# The names by which an operation refers to sets of dtypes, from the narrowest to the widest.
DTYPE_CLASSES = {
    **{kind: {kind} for kind in ("boolean", "signed", "unsigned", "real", "complex")},
    "integer": {"signed", "unsigned"},
    "integral": {"boolean", "signed", "unsigned"},
    "inexact": {"real", "complex"},
    "real_numeric": {"signed", "unsigned", "real"},
    "numeric": {"signed", "unsigned", "real", "complex"},
    "ordered": {"boolean", "signed", "unsigned", "real"},
    "all": {"boolean", "signed", "unsigned", "real", "complex"},
}

LIST_TYPES = ("Shape", "Axes", "Ints", "Index")
OPTION_TYPES = (
    *LIST_TYPES, "Tensors", "Text", "Choice", "Axis", "OptionalAxis", "Bound", "DType", "Device", "OptionalDevice",
    "int", "float", "Floats", "bool", "Settings",
)  # fmt: skip
# An operation in a namespace has that as its prefix in the table and in C, and is in a module elsewhere.
NAMESPACES = {
    "indexed": "Operations on tensors whose axes have labels.",
    "linalg": "Linear algebra on the last two axes. The axes before them are a batch.",
    "fft": "Fourier transforms, and the processing of signals.",
    "init": "Ways to give a parameter its first values. Each overwrites a tensor, and no tape records that.",
}
COMPOSED_KINDS = ("composite", "update", "procedure")
AUTOCAST_POLICIES = ("half", "float32", "float32 on cuda")
NOT_DIFFERENTIABLE = "not differentiable"
IMPLIED_GRADIENTS = {"view": "through the base", **dict.fromkeys(COMPOSED_KINDS, "through its parts")}


class TableError(Exception):
    pass


@dataclass(frozen=True)
class Argument:
    name: str
    type: str  # "Tensor", or one of OPTION_TYPES
    default: str | None  # as Python source; the value None stands for all axes, no bound, no tensor, or the default
    choices: tuple[str, ...] = ()  # of a Choice, which an operation writes as Literal["left", "right"]
    may_be_null: bool = False  # of a Text that has no default of its own, which an operation writes as Text | None


@dataclass(frozen=True)
class Gradient:
    needs: frozenset[str]
    formula: str | None = None
    function: str | None = None


@dataclass(frozen=True)
class Op:
    name: str
    family: str
    doc: str
    since: int
    kind: str  # elementwise, primitive, view, or one of COMPOSED_KINDS
    arguments: tuple[Argument, ...]
    dtypes: str
    gradients: dict[str, Gradient]
    rule: str
    run: str
    kernels: dict[str, str]
    is_differentiable: bool
    results: tuple[str, ...] = ()  # their names where there are several, or one "*name" where the call decides how many
    writes: str | None = None  # the operand that a procedure changes
    typing: str = "same"
    cost: int = 1
    traits: tuple[str, ...] = ()
    operator: str | None = None
    namespace: str | None = None
    has_backward: bool = False  # one function that finds all its gradients, in place of one for each input
    settings: dict[str, str] | None = None  # the `type` and `header` of an internal operation's Settings, to record
    part_of: str | None = None  # the name that messages give an internal operation
    autocast: str | None = None  # one of AUTOCAST_POLICIES

    @property
    def constant(self) -> str:
        return f"TN_OP_ID_{self.name.upper()}"

    @property
    def options_type(self) -> str:
        """Operations that share a rule share its struct."""
        return f"tn_{self.rule}_options"

    @property
    def inputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.type == "Tensor"]

    @property
    def options(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.type != "Tensor"]

    @property
    def subscript_arguments(self) -> list[Argument]:
        """Its arguments in a language whose index holds its own arrays."""
        has_index = any(argument.type == "Index" for argument in self.arguments)
        return [argument for argument in self.arguments if not (has_index and argument.type == "Tensors")]

    @property
    def short_name(self) -> str:
        """Its name in its namespace."""
        return self.name.removeprefix(f"{self.namespace}_") if self.namespace else self.name

    @property
    def result_class(self) -> str | None:
        """The name of the type that holds its results, if it has a fixed number of them."""
        return f"{camel_case(self.short_name)}Result" if self.results and not self.returns_list else None

    def choice_notes(self, quoted: str = "`{}`") -> list[str]:
        return [
            f"{quoted.format(each.name)} is one of {', '.join(each.choices)}." for each in self.options if each.choices
        ]

    @property
    def is_method(self) -> bool:
        """Whether its first argument is the tensor that it works on."""
        return self.arguments[0].type == "Tensor" and "no_method" not in self.traits and not self.namespace

    @property
    def is_internal(self) -> bool:
        """Whether it is only a part of other operations, which the library does not export."""
        return "internal" in self.traits

    @property
    def has_entry_point(self) -> bool:
        """An internal elementwise operation has one for the tests. Others are tested through those that use them."""
        return not self.is_internal or self.kind == "elementwise"

    @property
    def has_forward(self) -> bool:
        """Whether it is a primitive that makes its own results, and so has no rule."""
        return self.kind == "primitive" and (bool(self.results) or "forward" in self.traits)

    @property
    def creates(self) -> bool:
        """Whether it makes a tensor of a chosen dtype on a chosen device."""
        types = {option.type for option in self.options}
        return "DType" in types and not types.isdisjoint(("Device", "OptionalDevice"))

    @property
    def returns_list(self) -> bool:
        return any(name.startswith("*") for name in self.results)

    @property
    def has_into(self) -> bool:
        """Whether it has a form that writes to an existing tensor."""
        fills = self.kind in ("elementwise", "primitive", "update") and not self.has_forward
        return fills and self.is_method and "no_into" not in self.traits

    @property
    def has_in_place(self) -> bool:
        """Whether the bindings offer that form on the first operand, with a trailing underscore."""
        updates = self.kind == "update" or "updates" in self.traits
        return updates or (self.kind == "elementwise" and self.typing not in ("compare", "complex", "select"))

    @property
    def gives_back(self) -> bool:
        """Whether it is a procedure that is named as an in-place form is, and so returns its tensor where those do."""
        return self.writes is not None and self.name.endswith("_")

    @property
    def has_unlabelled_form(self) -> bool:
        """Whether it begins with two labelled operands, which the bindings also take bare, as in dot(a, b)."""
        return sum(option.may_be_null for option in self.options) == 2

    @property
    def has_all(self) -> bool:
        """Whether it is a reduction, which has a short C form over all axes."""
        return [option.type for option in self.options] in (["Axes", "bool"], ["Axes", "bool", "DType"])

    def takes(self, dtype: DType) -> bool:
        return dtype.kind in DTYPE_CLASSES[self.dtypes]

    def kernel_for(self, dtype: DType) -> str | None:
        """None where operands of that dtype are refused, or converted before the kernel sees them."""
        kept = DTYPE_CLASSES[{"inexact": "inexact", "complex": "real", "logical": "boolean"}.get(self.typing, "all")]
        converted = dtype.kind not in kept or (dtype.is_half and "keeps_halves" not in self.traits)
        if self.kind != "elementwise" or converted or not self.takes(dtype):
            return None
        for name, kinds in DTYPE_CLASSES.items():
            if name in self.kernels and dtype.kind in kinds:
                return self.kernels[name]
        raise TableError(f"{self.name}: no kernel for {dtype.name}")


def _argument(parameter: ast.arg, default: str | None) -> Argument:
    match parameter.annotation:
        case None:
            return Argument(parameter.arg, "Tensor", default)
        case ast.Name(name) if name in OPTION_TYPES:
            return Argument(parameter.arg, name, default)
        case ast.BinOp(ast.Name("Text"), ast.BitOr(), ast.Constant(None)):
            return Argument(parameter.arg, "Text", default, may_be_null=True)
        case ast.Subscript(ast.Name("Literal"), choices):
            return Argument(parameter.arg, "Choice", default, ast.literal_eval(choices))
    raise TableError(f"{ast.unparse(parameter)} has an unknown type")


def parse_arguments(signature: str) -> tuple[Argument, ...]:
    function = ast.parse(f"def f({signature}): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    parameters, given = function.args.args, [ast.unparse(default) for default in function.args.defaults]
    return tuple(map(_argument, parameters, [*[None] * (len(parameters) - len(given)), *given]))


def _gradient(entry: str | dict[str, Any], inputs: list[str]) -> Gradient:
    if isinstance(entry, dict):
        return Gradient(frozenset(entry["needs"]), function=entry["function"])
    names = set(re.findall(r"\b\w+\b(?!\()", entry))
    return Gradient(frozenset(names & {*inputs, "result"}), formula=entry)


def _gradients(kind: str, entries: Any, inputs: list[str]) -> dict[str, Gradient]:
    if entries in (NOT_DIFFERENTIABLE, IMPLIED_GRADIENTS.get(kind, NOT_DIFFERENTIABLE)):
        return {}
    if kind in IMPLIED_GRADIENTS:
        raise TableError(f'a {kind} has gradient = "{IMPLIED_GRADIENTS[kind]}"')
    if not isinstance(entries, dict) or set(entries) != set(inputs):
        raise TableError(f'each of its inputs needs a gradient, or the mark "{NOT_DIFFERENTIABLE}"')
    return {name: _gradient(entry, inputs) for name, entry in entries.items() if entry != NOT_DIFFERENTIABLE}


def _joint_gradients(backward: dict[str, list[str]], inputs: list[str]) -> dict[str, Gradient]:
    if set(backward) - {"of", "needs"} or not set(backward.get("of", ())) <= set(inputs):
        raise TableError("its backward has `needs`, and perhaps `of`, which names some of its inputs")
    return {name: Gradient(frozenset(backward["needs"])) for name in backward.get("of", inputs)}


def parse_operation(name: str, family: str, described: dict[str, Any]) -> Op:
    fields = dict(described)
    try:
        kind, arguments = fields["kind"], parse_arguments(fields.pop("arguments"))
        if kind not in ("elementwise", "primitive", *IMPLIED_GRADIENTS) or fields["dtypes"] not in DTYPE_CLASSES:
            raise TableError("its kind or its dtypes are unknown")
        if "autocast" in fields and (fields["autocast"] not in AUTOCAST_POLICIES or kind in ("view", "procedure")):
            raise TableError(f"its autocast must be one of {', '.join(AUTOCAST_POLICIES)}, and it must make a result")
        if (namespace := fields.get("namespace")) and not (
            namespace in NAMESPACES and name.startswith(f"{namespace}_")
        ):
            raise TableError(f"its namespace must be one of {', '.join(NAMESPACES)}, and the prefix of its name")
        inputs = [argument.name for argument in arguments if argument.type == "Tensor"]
        code = "elementwise" if kind == "elementwise" else name
        backward = fields.pop("backward", None) if kind == "primitive" else None
        return Op(
            name=name,
            family=family,
            arguments=arguments,
            is_differentiable=fields.get("gradient") != NOT_DIFFERENTIABLE,
            results=tuple(fields.pop("results", ())),
            has_backward=backward is not None,
            gradients=_joint_gradients(backward, inputs)
            if backward
            else _gradients(kind, fields.pop("gradient", None), inputs),
            rule=fields.pop("rule", code),
            run=fields.pop("run", code),
            kernels=fields.pop("kernel", {}),
            traits=tuple(fields.pop("traits", ())),
            **fields,
        )
    except KeyError as error:
        raise TableError(f"{name}: the field {error} is missing") from None
    except (TableError, TypeError, SyntaxError) as error:
        raise TableError(f"{name}: {error}") from None


def load(with_internal: bool = False) -> list[Op]:
    ops = [
        parse_operation(name, path.stem, fields)
        for path in sorted(Path(__file__).parents[1].rglob("*.toml"))
        for name, fields in tomllib.loads(path.read_text()).items()
    ]
    names = [op.name for op in ops]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise TableError(f"{', '.join(repeated)}: more than one operation")
    return [op for op in ops if with_internal or not op.is_internal]


def camel_case(name: str) -> str:
    return name.title().replace("_", "").replace("-", "")


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {line}".rstrip() for line in lines)


def write(path: str, lines: Iterable[str]) -> None:
    Path(path).write_text("".join(f"{line}\n" for line in lines))
