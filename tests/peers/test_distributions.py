"""Random draws and initializers, whose numbers differ from PyTorch's, by the distance between their distributions."""

from typing import Any

import numpy as np
import pytest
import scipy.stats
import torch

import tenuto as tn

WEIGHTS = np.random.default_rng(0).exponential(size=12).astype("float32") * (np.arange(12) % 5 > 0)


def rows(xp: Any) -> Any:
    return xp.tensor(WEIGHTS).expand(30000, 12)


def weight(xp: Any) -> Any:
    return xp.zeros(100, 30, 3, 3)


@pytest.mark.parametrize(
    "draw",
    [
        lambda xp: weight(xp).uniform_(-3, 5),
        lambda xp: weight(xp).double().normal_(2, 0.1),
        lambda xp: weight(xp).bernoulli_(0.3),
        lambda xp: xp.bernoulli(rows(xp) / 9).sum(1),
        lambda xp: xp.randint_like(weight(xp), 3, 9),
        lambda xp: xp.multinomial(rows(xp), 1),
        lambda xp: xp.multinomial(rows(xp), 3, True)[:, 2],
        lambda xp: xp.multinomial(rows(xp), 7)[:, 6],
        lambda xp: (xp.multinomial(rows(xp), 2) * xp.tensor([12, 1])).sum(1),
        lambda xp: xp.nn.init.trunc_normal_(weight(xp), std=0.02),
        lambda xp: xp.nn.init.trunc_normal_(weight(xp), 1, 2, 0, 6),
        lambda xp: xp.nn.init.xavier_uniform_(weight(xp), xp.nn.init.calculate_gain("tanh")),
        lambda xp: xp.nn.init.xavier_normal_(weight(xp), xp.nn.init.calculate_gain("selu")),
        lambda xp: xp.nn.init.kaiming_uniform_(weight(xp), 0.5),
        lambda xp: xp.nn.init.kaiming_normal_(weight(xp), mode="fan_out", nonlinearity="relu"),
        lambda xp: xp.nn.init.orthogonal_(weight(xp), 3),
        lambda xp: xp.stack([xp.nn.init.orthogonal_(xp.zeros(3, 2))[0, 0] for _ in range(3000)]),
    ],
)
def test_the_distribution_is_pytorchs(draw: Any) -> None:
    tn.manual_seed(0), torch.manual_seed(0)
    ours, theirs = (draw(xp).numpy() for xp in (tn, torch))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert scipy.stats.ks_2samp(ours.ravel(), theirs.ravel(), method="asymp").pvalue > 1e-3
