"""Activations times quantized weights on a GPU, at language models' shapes: quantized_cuda.py prints a table.

The times are in microseconds. Each call takes another copy of the weights, so large ones come from memory.
"""

import itertools
import time
from collections.abc import Iterator

import tenuto as tn
from tenuto.nn.functional import linear

DTYPES = [tn.bfloat16, tn.q8_0, tn.q6_k, tn.q4_k, tn.q4_0]
SHAPES, ROWS, COPIES, CALLS = [(576, 1536), (14336, 4096)], [1, 8, 512], 4, 100


def microseconds(x: tn.Tensor, weights: Iterator[tn.Tensor]) -> float:
    def turn() -> float:
        start = time.perf_counter()
        for weight in itertools.islice(weights, CALLS):
            linear(x, weight)
        tn.cuda.synchronize()
        return (time.perf_counter() - start) / CALLS * 1e6

    return min(turn() for _ in range(3))


def report(dtype: tn.DType, outputs: int, inputs: int) -> None:
    weight = tn.randn(outputs, inputs).astype(dtype)
    weights = itertools.cycle([weight.to("cuda") for _ in range(COPIES)])
    of_x = tn.float32 if dtype.block_length > 1 else dtype
    times = [f"{microseconds(tn.randn(rows, inputs, dtype=of_x, device='cuda'), weights):.0f}" for rows in ROWS]
    print(f"| {outputs}x{inputs} | {dtype} | {' | '.join(times)} |")


if __name__ == "__main__":
    print(f"| Weights | Dtype | {' | '.join(f'Rows: {rows}' for rows in ROWS)} |\n|{'---|' * (2 + len(ROWS))}")
    for shape, dtype in itertools.product(SHAPES, DTYPES):
        report(dtype, *shape)
