"""The examples print on the emulated GPU what they do on the CPU, and the benchmark's steps keep to their budgets."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.language_models import Tiny

EXAMPLES = Path(__file__).parents[2] / "examples"
DEMO = runpy.run_path(EXAMPLES / "demo.py")


def on_both(command, emulated):
    """The outputs with each device as the last argument. A GPU has to be needed for the second."""
    without = subprocess.run([*command, "cuda"], capture_output=True, env=emulated | {"TENUTO_DOUBLE_DEVICES": "0"})
    assert b"a GPU is missing" in without.stderr
    return [subprocess.check_output([*command, device], text=True, env=emulated) for device in ("cpu", "cuda")]


def numbers(pattern, outputs):
    found = [[float(number) for number in re.findall(pattern, output)] for output in outputs]
    assert found[0]
    return found


def test_the_demo(emulated):
    outputs = on_both([sys.executable, EXAMPLES / "python/digits.py", EXAMPLES / "data/digits.csv"], emulated)
    on_cpu, on_gpu = numbers(r"(?:loss|accuracy) (\S+)", outputs)
    assert on_gpu == pytest.approx(on_cpu, rel=0.02)


def test_each_language_leaves_the_demos_work_to_the_gpu(emulated, tmp_path):
    """The GPU checks that work and drops it, since emulating it would take minutes. So it learns nothing."""
    idle = emulated | {"TENUTO_DOUBLE_RUNS_NOTHING": "1", "TENUTO_KERNEL_CACHE": ""}
    for command in DEMO["commands"](tmp_path).values():
        on_cpu, on_gpu = numbers(r"loss (\S+)", on_both([*command, EXAMPLES / "data/digits.csv"], idle))
        assert len(on_gpu) == len(on_cpu)
        assert on_gpu != pytest.approx(on_cpu, rel=0.02)


@pytest.mark.parametrize(("name", "arguments"), [("heisenberg", ["4"]), ("dmrg", ["4", "4"])])
def test_the_spin_chains(emulated, tmp_path, name, arguments):
    command = DEMO["c_program"](EXAMPLES / f"cpp/{name}.cc", tmp_path / name)
    on_cpu, on_gpu = numbers(r"E = (-[\d.]+)", on_both([*command, *arguments], emulated))
    assert on_gpu[-1] == pytest.approx(on_cpu[-1], abs=1e-9)


def test_the_spectrum(emulated, tmp_path):
    outputs = on_both(["perl", EXAMPLES / "perl/spectrum.pl", tmp_path / "spectrum.svg"], emulated)
    on_cpu, on_gpu = numbers(r"\d[\d.]*", outputs)
    assert on_gpu == pytest.approx(on_cpu, abs=0.011)


@pytest.mark.parametrize("family", ["gpt2", "gemma3_text"])
def test_generating_text(emulated, tmp_path, family):
    options = ["--prompt", "the", "--tokens", "6", "--seed", "1", "--repeat-penalty", "1.2", "--device"]
    command = ["perl", EXAMPLES / "perl/generate.pl", Tiny(family, tmp_path).folder, *options]
    on_cpu, on_gpu = on_both(command, emulated)
    assert on_gpu == on_cpu != "the\n"


@pytest.mark.usefixtures("emulated")
def test_launches_and_memory():
    subprocess.run([sys.executable, "-m", "bench.launches"], check=True, cwd=EXAMPLES.parent)
