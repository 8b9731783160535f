"""The scaler, L-BFGS, the schedules that came later, and state dicts, beside PyTorch's."""

import itertools
import math
from typing import Any

import numpy as np
import pytest
import torch

import tenuto as tn

START = np.random.default_rng(0).normal(size=6)


def leaves(library: Any, dtype: str = "float64") -> list[Any]:
    return [library.tensor(each.astype(dtype), requires_grad=True) for each in (START[:4].reshape(2, 2), START[4:])]


def loss_of(library: Any, parameters: list[Any]) -> Any:
    x = library.cat([each.reshape(-1) for each in parameters])
    return (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def values(parameters: list[Any]) -> list[float]:
    return [number for each in parameters for number in each.detach().reshape(-1).tolist()]


def agree(run: Any, relative: float = 1e-9, absolute: float = 1e-15) -> None:
    assert run(tn) == pytest.approx(run(torch), rel=relative, abs=absolute)


@pytest.mark.parametrize(
    ("search", "lr", "max_iter", "history"),
    [(None, 0.1, 5, 100), (None, 0.05, 1, 2), *itertools.product(["strong_wolfe"], [0.01, 1, 30], [1, 4, 8], [2, 100])],
)
def test_lbfgs_tries_the_same_points(search: Any, lr: float, max_iter: int, history: int) -> None:
    def run(library: Any) -> list[float]:
        parameters, tried = leaves(library), []
        optimizer = library.optim.LBFGS(parameters, lr, max_iter, history_size=history, line_search_fn=search)

        def closure() -> Any:
            optimizer.zero_grad()
            loss = loss_of(library, parameters)
            loss.backward()
            tried.extend(values(parameters))
            return loss

        return [optimizer.step(closure).item() for _ in range(3)] + tried + values(parameters)

    agree(run, 1e-6)


@pytest.mark.parametrize("kind", ["SGD", "AdamW"])
@pytest.mark.parametrize(
    "make",
    [
        lambda kinds, of: kinds.OneCycleLR(of, 0.1, 30),
        lambda kinds, of: kinds.OneCycleLR(of, [0.1, 2], None, 5, 6, 0.25, "linear", three_phase=True),
        lambda kinds, of: kinds.OneCycleLR(of, 1, 30, cycle_momentum=False, div_factor=3, final_div_factor=7),
        lambda kinds, of: kinds.LambdaLR(of, [lambda epoch: epoch / 5, lambda epoch: 0.9**epoch]),
        lambda kinds, of: kinds.ReduceLROnPlateau(of, patience=1, eps=1e-4),
        lambda kinds, of: kinds.ReduceLROnPlateau(of, "max", 0.5, 0, 0.3, "abs", 2, [0.002, 0.1]),
        lambda kinds, of: kinds.ReduceLROnPlateau(of, "max", 0.7, 2, 0.2),
    ],
)
def test_schedules(kind: str, make: Any) -> None:
    def run(library: Any) -> list[float]:
        a, b = leaves(library)
        optimizer = getattr(library.optim, kind)([{"params": [a]}, {"params": [b], "lr": 0.5}], lr=0.01)
        schedule, found = make(library.optim.lr_scheduler, optimizer), []
        for epoch in range(29):
            optimizer.step()
            schedule.step(*[math.sin(epoch) * epoch / 9] * ("Plateau" in type(schedule).__name__))
            for group in optimizer.param_groups:
                found += [group["lr"], group["momentum"] if kind == "SGD" else group["betas"][0]]
        return found

    agree(run)


def test_the_scaler() -> None:
    def run(library: Any) -> list[float]:
        parameters, found = leaves(library, "float32"), []
        optimizer, scaler = library.optim.Adam(parameters, 0.01), library.amp.GradScaler("cpu", 2.0**118, 3, 0.3, 2)
        for _ in range(30):
            optimizer.zero_grad()
            scaler.scale(loss_of(library, parameters)).backward()
            scaler.unscale_(optimizer)
            library.nn.utils.clip_grad_norm_(parameters, 5)
            scaler.step(optimizer)
            scaler.update()
            found += [*scaler.state_dict().values(), *values(parameters)]
        assert min(found[::11]) < max(found[::11]) / 2
        return found

    agree(run, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("SGD", {"momentum": 0.9, "dampening": 0.5}),
        ("AdamW", {"amsgrad": True}),
        ("RMSprop", {"momentum": 0.5, "centered": True}),
    ],
)
def test_pytorchs_state_dict_has_the_same_and_loads(kind: str, settings: dict[str, Any]) -> None:
    def trained(library: Any, parameters: list[Any], optimizer: Any) -> list[float]:
        for _ in range(3):
            optimizer.zero_grad()
            loss_of(library, parameters).backward()
            optimizer.step()
        return values(parameters)

    ours, theirs = leaves(tn), leaves(torch)
    own, other = (getattr(each.optim, kind)(p, lr=0.002, **settings) for each, p in ((tn, ours), (torch, theirs)))
    trained(tn, ours, own), trained(torch, theirs, other)
    state = other.state_dict()
    for number, named in state["state"].items():
        for name, expected in named.items():
            assert own.state_dict()["state"][number][name].numpy() == pytest.approx(expected.numpy())
    fresh = getattr(tn.optim, kind)(ours)
    fresh.load_state_dict(state)
    assert trained(tn, ours, fresh) == pytest.approx(trained(torch, theirs, other))
