"""Layers and training steps in bfloat16 on a GPU, timed beside PyTorch. A ratio above 1 has Tenuto ahead.

It needs a PyTorch with CUDA, so it is run by itself: python -m bench.steps
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import tenuto as tn
from bench.libraries import namespace
from bench.networks import Networks, training_step

Run = Callable[[], Any]
ROUNDS, ROUND_SECONDS, TOLERANCE = 5, 0.05, 3e-2


class OnGpu(Networks):
    """Tenuto draws the inputs there, and PyTorch gets a copy."""

    def adopt(self, x: tn.Tensor) -> Any:
        return x if self.xp.__name__ == "tenuto" else self.xp.from_dlpack(x).clone()

    def normal(self, *shape: int, scale: float = 1) -> Any:
        return self.adopt(tn.randn(shape, dtype="bfloat16", device="cuda").mul_(scale))

    def classes(self, count: int, *shape: int) -> Any:
        return self.adopt(tn.randint(0, count, shape, device="cuda"))


class Step(NamedTuple):
    name: str
    build: Callable[[OnGpu], Run]
    launches: int  # its budgets
    gigabytes: float
    is_compiled: bool = False


def layer(function: Callable[..., Any], *shapes: tuple[int, ...], goes_back: bool = False) -> Callable[[OnGpu], Run]:
    def build(source: OnGpu) -> Run:
        functional = source.xp.nn.functional
        operands = [source.normal(*shape).requires_grad_(goes_back) for shape in shapes]
        if not goes_back:
            return lambda: function(functional, *operands)
        upstream = source.normal(*shapes[0])

        def run() -> Any:
            for operand in operands:
                operand.grad = None
            function(functional, *operands).backward(upstream)
            return operands[0].grad

        return run

    return build


def attention(functional: Any, *operands: Any) -> Any:
    return functional.scaled_dot_product_attention(*operands, is_causal=True)


def layer_norm(functional: Any, x: Any, weight: Any) -> Any:
    return functional.layer_norm(x, weight.shape, weight)


def cross_entropy(source: OnGpu) -> Run:
    logits, labels = source.normal(8192, 50304).requires_grad_(), source.classes(50304, 8192)

    def run() -> Any:
        logits.grad = None
        loss = source.xp.nn.functional.cross_entropy(logits, labels)
        loss.backward()
        return loss

    return run


def compiled_gpt2(source: OnGpu) -> Run:
    """Tenuto compiles the whole step, and PyTorch the loss."""
    if source.xp.__name__ == "tenuto":
        return tn.compile(training_step(source, "gpt2_small(8, 1024)"))
    return training_step(source, "gpt2_small(8, 1024)", source.xp.compile)


HEADS, ROWS = [(8, 16, 2048, 64)] * 3, (32768, 1024)
STEPS = [
    Step("Attention, 8x16x2048x64", layer(attention, *HEADS), 3, 0.3),
    Step("The same, and back", layer(attention, *HEADS, goes_back=True), 8, 0.6),
    Step("Softmax, 32768x1024", layer(lambda functional, x: functional.softmax(x, dim=-1), ROWS), 1, 0.2),
    Step("Layer norm and back", layer(layer_norm, ROWS, ROWS[1:], goes_back=True), 4, 0.5),
    Step("Cross entropy, 8192x50304, and back", cross_entropy, 5, 2.2),
    Step("A step of ResNet-18, 64x224", lambda source: training_step(source, "resnet18(64, 224)"), 400, 2),
    Step("A step of GPT-2 small, 8x1024", lambda source: training_step(source, "gpt2_small(8, 1024)"), 700, 8),
    Step("That step, compiled", compiled_gpt2, 1, 7, is_compiled=True),
]


def prepare(step: Step, library: str) -> tuple[Any, Run]:
    tn.manual_seed(0)
    xp = namespace(library, 1, "cuda")
    return xp, step.build(OnGpu(xp))


def measure(step: Step, library: str) -> tuple[Any, float]:
    """A sample of the third call's result, and the median seconds of later ones."""
    xp, run = prepare(step, library)

    def seconds(calls: int) -> float:
        xp.wait()
        start = time.perf_counter()
        for _ in range(calls):
            run()
        xp.wait()
        return (time.perf_counter() - start) / calls

    seconds(2)
    sample = xp.give(run().reshape(-1)[::4099])
    calls = max(1, int(ROUND_SECONDS / seconds(2)))
    return sample, statistics.median(seconds(calls) for _ in range(ROUNDS))


def main() -> None:
    print(f"{'':40}{'ratio':>7}{'Tenuto, us':>14}{'PyTorch, us':>14}")
    for step in STEPS:
        (theirs, peer_seconds), (ours, seconds) = (
            measure(step, library) for library in ("inductor" if step.is_compiled else "torch", "tenuto")
        )
        if not ((ours - theirs) ** 2).sum() <= TOLERANCE**2 * (theirs**2).sum():
            sys.exit(f"{step.name}: the result is not PyTorch's")
        print(
            f"{step.name:40}{peer_seconds / seconds:6.2f}x{seconds * 1e6:14,.1f}{peer_seconds * 1e6:14,.1f}", flush=True
        )
        gc.collect()
        tn.trim_memory()


if __name__ == "__main__":
    main()
