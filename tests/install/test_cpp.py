"""The installed C++ headers: what they hold, what they refuse, what they compile to, and the physics example."""

import functools
import os
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
INCLUDE = Path(os.environ["TENUTO_PREFIX"]) / "include"
LAYOUTS = "#include <tenuto/tenuto.hpp>\nusing namespace tenuto::layouts;\n"


def compiled(code, *flags):
    command = [os.environ["CXX"], "-std=c++17", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{INCLUDE}", *flags]
    return subprocess.run([*command, "-xc++", "-"], input=code, capture_output=True, text=True)


def test_every_operation_is_a_function():
    ops = runpy.run_path(ROOT / "core/table/table.py")["load"]()
    # The operations on labelled axes have an interface of their own, over functions with C's names.
    names = [f"{op.namespace}::{op.short_name}" if op.namespace in ("linalg", "fft", "init") else op.name for op in ops]
    names += [f"{op.name}_into" for op in ops if op.has_into]
    uses = "".join(f"auto *use_{i} = &tenuto::{name};\n" for i, name in enumerate(names))
    assert len(names) > 100
    assert compiled(LAYOUTS + uses, "-fsyntax-only", "-Wshadow").stderr == ""


def test_indexing_a_static_layout_is_plain_address_arithmetic():
    code = """
    constexpr auto packed = make_layout(make_shape(Int<16>{}, make_shape(Int<2>{}, Int<288>{})),
                                        make_stride(Int<2>{}, make_stride(Int<1>{}, Int<32>{})));
    extern "C" float fixed(float *data) { return make_tensor(data, packed)(Int<3>{}, Underscore{})(Int<11>{}); }
    extern "C" float by_hand(float *data) { return data[167]; }
    extern "C" float varying(float *data, long m, long k) { return make_tensor(data, packed)(m, k); }
    extern "C" float flat(float *data, long place) { return make_tensor(data, packed)(place); }
    """
    assembly = compiled(LAYOUTS + code, "-O2", "-S", "-o-").stdout
    functions = re.findall(r"^(\w+):\n(.*?)\.size", assembly, re.M | re.S)
    instructions = {name: re.findall(r"^\t(\w.*)", body, re.M) for name, body in functions}
    assert instructions["fixed"] == instructions["by_hand"]
    for name in ("varying", "flat"):
        assert 2 < len(instructions[name]) < 16
        assert not any(re.match(r"call|j|[isu]?div|bl?\b", line) for line in instructions[name])


def test_mistakes_in_static_layouts_do_not_compile():
    mistakes = {
        "x(Int<2>{}, 0)": "the coordinate is outside the shape",
        "x(0, 0, 0)": "a coordinate needs one entry for each mode",
        "x = make_tensor(data, make_layout(make_shape(Int<3>{}, 2), make_stride(1, 3)))": "the sizes differ",
        "x = x(0, Underscore{})": "the ranks differ",
        "make_layout(make_shape(2, 3), make_stride(1))": "nest alike",
        "make_tensor(static_cast<const float *>(data), x.layout()) = x": "the destination is read-only",
    }
    setup = "auto x = make_tensor(data, make_layout(make_shape(Int<2>{}, Int<3>{}), make_stride(3, 1)));"
    errors = compiled(f"{LAYOUTS}void f(float *data) {{ {setup} {';'.join(mistakes)}; }}", "-fsyntax-only").stderr
    for message in mistakes.values():
        assert re.search(f"static assertion failed: .*{message}", errors)


def exact_ground_state_energy(sites):
    """S_i . S_i+1 is half the exchange of the two spins, less a quarter."""
    bond = np.eye(4)[[0, 2, 1, 3]] / 2 - np.eye(4) / 4
    terms = ([np.eye(2**site), bond, np.eye(2 ** (sites - site - 2))] for site in range(sites - 1))
    return np.linalg.eigvalsh(sum(functools.reduce(np.kron, term) for term in terms))[0]


def test_the_heisenberg_chain_has_the_energy_of_exact_diagonalisation(tmp_path):
    build = runpy.run_path(ROOT / "examples/demo.py")["c_program"]
    command = build(ROOT / "examples/cpp/heisenberg.cc", tmp_path / "heisenberg")
    for sites in (2, 3, 7, 10):
        output = subprocess.check_output([*command, str(sites)], text=True)
        assert float(re.search(r"E = (\S+)", output)[1]) == pytest.approx(exact_ground_state_energy(sites), abs=1e-9)


def test_dmrg_reaches_the_exact_energy_and_runs_a_long_chain(tmp_path):
    build = runpy.run_path(ROOT / "examples/demo.py")["c_program"]
    command = build(ROOT / "examples/cpp/dmrg.cc", tmp_path / "dmrg")
    # A rank of 64 holds any state of 12 sites. One of 24 comes within 0.001 of what larger ones tend to for 100.
    for sites, rank, energy, tolerance in ((12, 64, -5.14209063, 1e-8), (100, 24, -44.12774, 1e-3)):
        output = subprocess.check_output([*command, str(sites), str(rank)], text=True)
        assert float(re.findall(r"E = (\S+),", output)[-1]) == pytest.approx(energy, abs=tolerance)
