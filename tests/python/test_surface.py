"""That every row of the table is there, and that people, editors and type checkers can see what each name is."""

import ast
import inspect
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import tenuto as tn

ROWS = runpy.run_path(Path(__file__).parents[2] / "core/table/table.py")["load"]()
NAMESPACES = (tn.indexed, tn.init, tn.linalg, tn.fft)
SAMPLES = {"Shape": (2, 2), "Ints": (1,), "Index": 0, "Text": "ij", "DType": "int8", "Device": "cpu", "bool": True}


def function_of(op):
    return getattr(getattr(tn, op.namespace) if op.namespace else tn, op.short_name)


def sample(argument):
    if argument.type in ("Tensor", "Tensors"):
        return tn.ones(2, 2) if argument.type == "Tensor" else [tn.ones(2, 2)]
    return SAMPLES.get(argument.type, 1)


@pytest.mark.parametrize("op", ROWS, ids=lambda op: op.name)
def test_a_row_is_a_function_a_method_and_in_place_where_the_table_says(op):
    function = function_of(op)
    assert op.name == "tensordot" or function.__doc__.startswith(op.doc)
    assert hasattr(tn.Tensor, op.name) or not op.is_method or op.name == "where"
    assert hasattr(tn.Tensor, f"{op.name}_") or not op.has_in_place
    assert ("out" in inspect.signature(function).parameters) == op.has_into

    # The samples may not suit the operation, but it is the core that has to say so.
    required = [each for each in op.arguments if each.default is None]
    arguments = [sample(each) for each in required if not (each.type == "Tensors" and op.name.startswith("index_"))]
    handles = tn._native.tensor_live_handles()
    try:
        function(*arguments)
    except tn.Error as error:
        assert "expected" not in str(error)  # noqa: PT017
    assert tn._native.tensor_live_handles() <= handles


def public_callables():
    for module in (tn, tn.autograd, tn.cuda, *NAMESPACES):
        for name in module.__all__:
            if callable(member := getattr(module, name)):
                yield f"{module.__name__}.{name}", member
    for owner in (
        tn.Tensor,
        tn.DType,
        tn.autograd.Context,
        tn.autograd.Function,
        tn.__array_namespace_info__,
        tn.Graph,
        tn.Compiled,
    ):
        for name, member in vars(owner).items():
            member = getattr(member, "fget", getattr(member, "__func__", member))
            if not name.startswith("_") and callable(member):
                yield f"{owner.__name__}.{name}", member


def test_everything_public_has_help_and_types():
    found = dict(public_callables())
    assert {"tenuto.cat", "Tensor.mul_", "Tensor.grad", "Function.apply", "tenuto.cuda.synchronize"} <= set(found)
    for name, member in found.items():
        assert member.__doc__, name
        if inspect.isfunction(member):
            parameters = set(inspect.signature(member).parameters) - {"self", "cls"}
            assert parameters | {"return"} <= set(member.__annotations__), name


def test_a_module_shows_none_of_its_helpers():
    for module in (tn, tn.autograd, tn.cuda, *NAMESPACES, tn.mpi, tn.nn.functional, tn.nn.utils, tn.optim.lr_scheduler):
        assert dir(module) == sorted(module.__all__)
        assert all(hasattr(module, name) for name in dir(module))


def test_the_stub_lists_what_the_extension_gives_a_tensor():
    stub = ast.parse((Path(tn.__file__).parent / "_base.pyi").read_text())
    declared = {node.name for node in ast.walk(stub) if isinstance(node, ast.FunctionDef)}
    native = {name for name, member in vars(tn.Tensor).items() if getattr(member, "__objclass__", None) is tn.Tensor}
    unlisted = {"__delitem__", "__repr__", "__release_buffer__", "__buffer__"}
    assert declared - unlisted == native - unlisted


def test_importing_and_using_it_loads_no_large_module():
    code = """
import sys
before = set(sys.modules)
import tenuto
(tenuto.tensor([1]) + 1)[[0]].topk(1).values.tolist()
sys.exit(", ".join({"numpy", "typing", "re", "enum", "pickle", "inspect"} & set(sys.modules) - before) or 0)
"""
    assert subprocess.run([sys.executable, "-S", "-c", code], capture_output=True, text=True).stderr == ""
