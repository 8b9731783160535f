"""Counts the launches and device memory of full-sized steps, against an emulated H100 that runs nothing.

A call of cuBLAS or cuDNN counts as one launch, and so does a CUDA graph. The memory is all that was taken from the
driver, with the inputs and the blocks kept for reuse. Each step has a new process: launches.py NUMBER.
"""

import ctypes
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tenuto as tn
from bench.steps import STEPS, Step, prepare

ROOT = Path(__file__).parents[1]


def counter(name: str) -> int:
    names = re.findall(r"^  TN_DOUBLE_(\w+),", (ROOT / "tests/cuda/doubles/control.h").read_text(), re.M)
    count = ctypes.CDLL("libcuda.so.1").tn_double_count
    count.restype = ctypes.c_int64
    return int(count(names.index(name)))


def count(step: Step) -> tuple[int, int]:
    def launches() -> int:
        return counter("LAUNCHES") + counter("GEMMS") + counter("GRAPH_LAUNCHES")

    _, run = prepare(step, "tenuto")
    tn.trim_memory()
    for _ in range(4):
        run()
    before = launches()
    run()
    return launches() - before, counter("BYTES_ALLOCATED")


def emulated_h100() -> dict[str, str]:
    """Where there is a cuDNN, it chooses the plans and their workspaces."""
    targets = ["//tests/cuda/doubles", "//tests/cuda/planner"]
    subprocess.run([ROOT / "run", "bazel", "build", *targets], check=True, capture_output=True)
    built = (ROOT / "bazel-bin/tests/cuda").resolve()
    toolkit = Path(os.getenv("CUDA_HOME", "/usr/local/cuda"), "lib64")
    planner = {"CUDNN_PLANNER": f"{built}/planner/cudnn_planner", "CUDNN_PLANNER_PATH": f"{built}/planner:{toolkit}"}
    return (planner if (toolkit / "libcudnn.so.9").exists() else {}) | {
        "LD_LIBRARY_PATH": f"{built}/doubles",
        "TENUTO_KERNEL_CACHE": "",
        "TENUTO_DOUBLE_RUNS_NOTHING": "1",
        "TENUTO_DOUBLE_ARCHITECTURE": "90",
        "TENUTO_DOUBLE_MULTIPROCESSORS": "132",
        "TENUTO_DOUBLE_MEMORY_MB": "80000",
    }


def main() -> None:
    environment = os.environ | emulated_h100()

    def counted(number: int) -> bytes:
        return subprocess.check_output([sys.executable, "-m", "bench.launches", str(number)], env=environment, cwd=ROOT)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        counts = list(pool.map(counted, range(len(STEPS))))
    print(f"{'':40}{'Launches':>10}{'Budget':>8}{'GB':>8}{'Budget':>8}")
    over = []
    for step, output in zip(STEPS, counts, strict=True):
        launches, size = map(int, output.split())
        print(f"{step.name:40}{launches:10}{step.launches:8}{size / 1e9:8.2f}{step.gigabytes:8.1f}", flush=True)
        if not (0 < launches <= step.launches and size <= step.gigabytes * 1e9):
            over.append(step.name)
    if over:
        sys.exit(f"Over budget: {'; '.join(over)}")


if __name__ == "__main__":
    print(*count(STEPS[int(sys.argv[1])])) if sys.argv[1:] else main()
