"""Trains a small network on handwritten digits: python digits.py ../data/digits.csv [DEVICE]"""

import sys
import time
from pathlib import Path

import tenuto as tn

PIXELS, HIDDEN, CLASSES = 64, 64, 10
EPOCHS, BATCHES, RATE = 60, 24, 0.3


def scores(weights: list[tn.Tensor], rows: tn.Tensor) -> tn.Tensor:
    w1, b1, w2, b2 = weights
    return tn.relu(rows[:, :PIXELS] / 16 @ w1 + b1) @ w2 + b2


def cross_entropy(weights: list[tn.Tensor], rows: tn.Tensor) -> tn.Tensor:
    is_label = rows[:, PIXELS:] == tn.tensor(range(CLASSES), device=rows.device)
    return -(scores(weights, rows).log_softmax(axis=1) * is_label).sum(axis=1).mean()


def main(path: str, device: str = "cpu") -> None:
    table = [[float(number) for number in line.split(",")] for line in Path(path).read_text().splitlines()]
    thirds = tn.tensor(table).to(device).view(-1, 3, PIXELS + 1)
    training, held_out = thirds[:, :2].reshape(-1, PIXELS + 1), thirds[:, 2]

    tn.manual_seed(1)
    weights = [tn.randn((PIXELS, HIDDEN)) / 8, tn.zeros(HIDDEN), tn.randn((HIDDEN, CLASSES)) / 8, tn.zeros(CLASSES)]
    weights = [weight.to(device).requires_grad_() for weight in weights]

    start = time.perf_counter()
    for epoch in range(1, EPOCHS + 1):
        for batch in range(BATCHES):
            cross_entropy(weights, training[batch::BATCHES]).backward()
            with tn.no_grad():
                for weight in weights:
                    assert weight.grad is not None
                    weight -= weight.grad * RATE
                    weight.grad = None
        if epoch % 10 == 0:
            print(f"epoch {epoch} loss {cross_entropy(weights, training):.6f}", flush=True)
    seconds = time.perf_counter() - start

    is_right = scores(weights, held_out).argmax(axis=1) == held_out[:, PIXELS]
    print(f"accuracy {is_right.mean():.4f} seconds {seconds:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
