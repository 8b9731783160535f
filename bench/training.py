"""Times draws, initializers, the scaler, schedules and L-BFGS beside PyTorch's: python -m bench.training [THREADS].

The two libraries draw different numbers, so their results are not compared here. Above 1, Tenuto is ahead.
"""

import sys
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import torch

import tenuto as tn

DRAWS = [
    "x.uniform_(-1, 1)",
    "x.normal_(1, 2)",
    "x.bernoulli_(0.3)",
    "xp.bernoulli(p)",
    "xp.randint_like(x, 10)",
    "xp.randn(x.shape, generator=generator)",
    "xp.multinomial(p, 1)",
    "xp.multinomial(p, 4)",
    "xp.multinomial(p, 4, True)",
    "xp.multinomial(p[0], 1000, True)",
    "init.constant_(x, 2)",
    "init.trunc_normal_(x, std=0.02)",
    "init.trunc_normal_(x, 1)",
    "init.xavier_uniform_(x)",
    "init.kaiming_normal_(x)",
    "init.orthogonal_(x)",
]
STEPS = [
    "scaler.unscale_(adam); scaler.update()",
    "scaler.step(adam); scaler.update()",
    "adam.zero_grad(set_to_none=False)",
    "restarted(lbfgs.step)",
]
SCHEDULES = ["cycle.step()", "plateau.step(1.0)", "own.step()"]
CASES = [
    *((statement, shape) for statement in DRAWS + STEPS for shape in ((2, 8), (32, 20000))),
    *((statement, (2, 8)) for statement in SCHEDULES),
]


def names_for(xp: Any, shape: tuple[int, int]) -> dict[str, Any]:
    weights, curvature = [xp.ones(shape, requires_grad=True) for _ in range(4)], xp.rand(shape) ** 4
    for weight in weights:
        weight.grad = xp.ones(shape)
    adam, scaler = xp.optim.Adam(weights), xp.amp.GradScaler("cpu", 1 + 2**-20, growth_interval=10**9)
    scaler.scale(xp.ones(()))
    point = xp.ones(shape, requires_grad=True)
    lbfgs = xp.optim.LBFGS([point], 1, 5, 99, 0, 0, 5, "strong_wolfe")

    def closure() -> Any:
        lbfgs.zero_grad()
        loss = (curvature * point).cos().sum()
        loss.backward()
        return loss

    def restarted(step: Callable[[Any], Any]) -> Any:
        xp.nn.init.ones_(point)
        return step(closure)

    kinds = xp.optim.lr_scheduler
    schedules = {
        "cycle": kinds.OneCycleLR(xp.optim.Adam(weights), 1, 10**9),
        "plateau": kinds.ReduceLROnPlateau(xp.optim.Adam(weights)),
        "own": kinds.LambdaLR(xp.optim.Adam(weights), lambda epoch: 1 / (1 + epoch)),
    }
    tensors = {"x": xp.zeros(shape), "p": xp.rand(shape), "generator": xp.Generator()}
    others = {"xp": xp, "init": xp.nn.init, "adam": adam, "scaler": scaler, "lbfgs": lbfgs, "restarted": restarted}
    return tensors | schedules | others


def best_seconds(statement: str, shape: tuple[int, int]) -> list[float]:
    timers = [timeit.Timer(statement, globals=names_for(xp, shape)) for xp in (tn, torch)]
    calls = [max(1, int(0.005 / min(timer.repeat(2, 1)))) for timer in timers]
    rounds = [[timer.timeit(count) / count for timer, count in zip(timers, calls, strict=True)] for _ in range(3)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main(threads: int) -> None:
    warnings.simplefilter("ignore")
    tn.set_num_threads(threads)
    torch.set_num_threads(threads)
    print(f"{'':56}{'ratio':>7}{'tenuto us':>12}{'torch us':>12}")
    for statement, shape in CASES:
        ours, theirs = best_seconds(statement, shape)
        print(f"{statement:44}{shape!s:12}{theirs / ours:7.2f}{1e6 * ours:12.1f}{1e6 * theirs:12.1f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
