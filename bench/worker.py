"""Times one library on the cases that it is sent: worker.py LIBRARY THREADS DEVICE.

Requests and answers are JSON lines: a case, and then the seconds of each turn.
"""

import json
import math
import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.cases import OPERANDS, Case
from bench.libraries import namespace
from bench.networks import Networks, training_step


def random_array(random: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Any:
    """Integers are small and above 0, so that they can divide."""
    if dtype == "bool":
        return random.integers(2, size=shape, dtype=np.uint8).view(bool)
    if "int" in dtype:
        return random.integers(1, 100 if dtype.endswith("t8") else 30000, shape, dtype)
    if dtype.startswith("complex"):
        return random.standard_normal((*shape, 2)).view(complex)[..., 0].astype(dtype)
    if dtype == "float64":
        return random.standard_normal(shape)
    return random.standard_normal(shape, np.float32).astype(dtype.replace("bfloat16", "float32"), copy=False)


def prepare(case: Case, xp: Any) -> Callable[[], Any]:
    if case.group == "train":
        return training_step(Networks(xp), case.expression)
    random = np.random.default_rng(0)
    arrays = [xp.load(random_array(random, shape, case.dtype), case.dtype) for shape in case.shapes]
    names = {"xp": xp, "F": hasattr(xp, "nn") and xp.nn.functional, **dict(zip(OPERANDS, arrays, strict=False))}
    if case.positions:
        names["i"] = xp.load(random.integers(case.shapes[0][0], size=case.positions))
    if case.setup:
        exec(case.setup, names)
    forward: Callable[[], Any] = eval(f"lambda: {case.expression}", names)
    if case.group == "fused":
        parameters = ", ".join(OPERANDS[: len(arrays)])
        forward = partial(xp.compile(eval(f"lambda {parameters}: {case.expression}", names)), *arrays)
    if not case.needs_gradients:
        return forward
    for array in arrays:
        array.requires_grad_()

    def with_gradients() -> Any:
        for array in arrays:
            array.grad = None
        result = forward()
        (result * result).sum().backward()
        return arrays[-1].grad

    return with_gradients


def place_threads(cpus: list[int], apart: bool) -> None:
    """The kernel often wakes a pool's thread on its caller's processor, which would halve any library's speed."""
    for thread in map(int, os.listdir("/proc/self/task")):
        os.sched_setaffinity(thread, cpus if not apart else cpus[:1] if thread == os.getpid() else cpus[1:] or cpus)


class Timer:
    def __init__(self, run: Callable[[], Any], wait: Callable[[], None]) -> None:
        self.run, self.wait, self.latest = run, wait, math.inf

    def best_seconds(self, turn: float) -> float:
        """Calls go in batches of about a quarter of the turn. A long call is its own warm-up."""
        times: list[float] = []
        deadline = time.perf_counter() + turn
        while len(times) < (1 if 10 * turn < self.latest < math.inf else 2) or time.perf_counter() < deadline:
            calls, start = max(1, int(turn / 4 / self.latest)), time.perf_counter()
            for _ in range(calls):
                self.run()
            self.wait()
            self.latest = (time.perf_counter() - start) / calls
            times.append(self.latest)
        return min(times)


def describe(result: Any, operations: int) -> dict[str, Any]:
    values = np.ravel(result)
    sample = np.nan_to_num(np.abs(values[:: values.size // 997 + 1]).astype(float), posinf=0)
    return {"sample": sample.tolist(), "count": values.size, "operations": operations}


def main(library: str, threads: int, device: str) -> None:
    warnings.simplefilter("ignore")
    cpus = sorted(os.sched_getaffinity(0))
    xp = namespace(library, threads, device)
    print(json.dumps(getattr(xp, "__version__", "")), flush=True)
    for line in sys.stdin:
        answer: Any = json.loads(line)
        if isinstance(answer, dict):
            case, timer = Case(**answer), None
            place_threads(cpus, apart=False)
            try:
                timer = Timer(prepare(case, xp), xp.wait)
                result, operations = xp.counted(timer.run) if case.has_products else (timer.run(), 0)
                answer = describe(xp.give(result), operations)
                del result
            except (AttributeError, RuntimeError, TypeError, ValueError) as error:
                answer = {"refusal": str(error)}
            place_threads(cpus, apart=True)
        else:
            assert timer
            answer = timer.best_seconds(answer)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
