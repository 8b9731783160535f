"""State dicts, the scaler, L-BFGS, and optimizers of one's own. tests/peers has PyTorch's numbers for them."""

import math
import pickle

import pytest

import tenuto as tn
from tenuto import nn, optim
from tenuto.amp import GradScaler
from tenuto.optim import lr_scheduler


class Lion(optim.Optimizer):
    def __init__(self, params, lr=0.01, betas=(0.9, 0.99), decay=0.5):
        super().__init__(params, {"lr": lr, "betas": betas, "decay": decay})

    @tn.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            first, second = group["betas"]
            for p in group["params"]:
                state = self.state[p]
                if not state:
                    state["mean"] = tn.zeros_like(p)
                p.mul_(1 - group["lr"] * group["decay"])
                p.sub_(group["lr"] * (first * state["mean"] + (1 - first) * p.grad).sign())
                state["mean"].mul_(second).add_((1 - second) * p.grad)


class Counting(Lion):
    def step(self, closure=None):
        super().step()
        group = self.param_groups[0]
        state = self.state[group["params"][0]]
        state["count"] = state.get("count", 0) + 1
        group["decay"] /= state["count"]


class Restless(lr_scheduler.LRScheduler):
    wobble = 1

    def get_lr(self):
        self.wobble = self.wobble * 3 % 7
        return [rate / self.wobble for rate in self.base_lrs]


OPTIMIZERS = {
    "sgd": lambda p: optim.SGD(p, 0.1, 0.9, 0.5),
    "adam": lambda p: optim.Adam(p, 0.1, amsgrad=True),
    "rmsprop": lambda p: optim.RMSprop(p, momentum=0.5, centered=True),
    "lbfgs": lambda p: optim.LBFGS(p, 0.5, max_iter=2, history_size=3, line_search_fn="strong_wolfe"),
    "own": Counting,
}
SCHEDULES = {
    "one cycle": lambda o: lr_scheduler.OneCycleLR(o, 0.2, 9, cycle_momentum=not isinstance(o, optim.LBFGS)),
    "plateau": lambda o: lr_scheduler.ReduceLROnPlateau(o, "max", 0.5, 1, threshold=9, cooldown=1),
    "lambda": lambda o: lr_scheduler.LambdaLR(o, lambda epoch: 0.9**epoch),
    "own": Restless,
    "in turn": lambda o: lr_scheduler.SequentialLR(o, [lr_scheduler.LinearLR(o), Restless(o)], [2]),
}


class Run:
    def __init__(self, optimizer, schedule=SCHEDULES["lambda"], scaler=None):
        self.model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
        self.optimizer, self.scaler = optimizer(self.model.parameters()), scaler
        self.schedule = schedule(self.optimizer)

    def closure(self, size=1):
        self.optimizer.zero_grad()
        loss = (self.model(tn.arange(18.0).reshape(6, 3).sin()) - tn.arange(6.0)[:, None]).square().mean()
        ((self.scaler.scale(loss) if self.scaler else loss) * size).backward()
        return loss

    def step(self, size=1):
        loss = self.closure(size)
        if self.scaler:
            self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_value_(self.model.parameters(), 0.5)
        if self.scaler:
            self.scaler.step(self.optimizer)
            self.scaler.update()
        else:
            self.optimizer.step(*[self.closure] * isinstance(self.optimizer, optim.LBFGS))
        return loss

    def losses(self, sizes=(1,) * 4, step=None):
        found = []
        for size in sizes:
            found.append((step or self.step)(size).item())
            self.schedule.step(*found[-1:] * isinstance(self.schedule, lr_scheduler.ReduceLROnPlateau))
        return found, self.schedule.get_last_lr()


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_each_resumes_exactly_from_a_checkpoint_and_from_state_dicts(optimizer, schedule, tmp_path):
    first, second, third = (Run(optimizer, schedule) for _ in range(3))
    first.losses()
    nn.save_checkpoint(tmp_path / "run", first.model, first.optimizer)
    weights, states = (
        pickle.dumps(first.model.state_dict()),
        [first.optimizer.state_dict(), first.schedule.state_dict()],
    )
    expected = first.losses()
    assert len(set(expected[0])) == 4
    for run in (second, first):
        nn.load_checkpoint(tmp_path / "run", run.model, run.optimizer)
        assert run.losses() == expected
    for order in (1, -1):
        third.model.load_state_dict(pickle.loads(weights))
        for owner, state in [*zip((third.optimizer, third.schedule), pickle.loads(pickle.dumps(states)), strict=True)][
            ::order
        ]:
            owner.load_state_dict(state)
        assert third.losses() == expected


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_a_checkpoint_sets_the_rate_that_a_schedule_starts_from(schedule, tmp_path):
    first, second = Run(lambda p: optim.SGD(p, 0.1), schedule), Run(optim.SGD, schedule)
    first.losses()
    nn.save_checkpoint(tmp_path / "run", first.model, first.optimizer)
    nn.load_checkpoint(tmp_path / "run", second.model, second.optimizer)
    assert second.losses() == first.losses()


def test_a_state_dict_that_does_not_fit_changes_nothing():
    adam, twin, other = Run(OPTIMIZERS["adam"]), Run(OPTIMIZERS["adam"]), Run(OPTIMIZERS["sgd"], SCHEDULES["plateau"])
    twin.model.load_state_dict(adam.model.state_dict())
    adam.losses(), twin.losses(), other.losses()
    narrow, negative = adam.optimizer.state_dict(), adam.optimizer.state_dict()
    narrow["state"][0]["exp_avg"].zero_()
    narrow["state"][3]["exp_avg"], narrow["param_groups"][0]["lr"] = tn.zeros(2), 5
    negative["param_groups"][0] |= {"lr": 5, "eps": -1}
    for state, message in [
        (narrow, r'"3\.exp_avg" is float32 \[2\], not float32 \[1\]'),
        (negative, "eps is -1"),
        (other.optimizer.state_dict(), r'adam has no place for its "0\.momentum_buffer"'),
        ({"state": {}, "param_groups": [{"params": [0]}]}, r"groups of \[4\], not \[1\]"),
    ]:
        with pytest.raises(tn.ArgumentError, match=message):
            adam.optimizer.load_state_dict(state)
    with pytest.raises(tn.Error, match="schedule_set_state"):
        adam.schedule.load_state_dict(other.schedule.state_dict())
    assert adam.losses() == twin.losses()


def test_the_librarys_state_can_be_read_but_not_written():
    p = nn.Parameter(tn.ones(2))
    optimizer = optim.Adam([p])
    assert not optimizer.state
    p.grad = tn.full((2,), 10.0)
    optimizer.step()
    assert (optimizer.state[p]["step"].item(), optimizer.state[p]["exp_avg"].tolist()) == (1, [1, 1])
    with pytest.raises(tn.Error, match="read-only"):
        optimizer.state[p]["exp_avg"].zero_()


def test_a_compiled_step_of_ones_own_follows_its_schedule():
    found = []
    for compiles in (False, True):
        tn.manual_seed(0)
        run = Run(Lion, SCHEDULES["one cycle"])
        found.append(run.losses((1,) * 8, tn.compile(run.step) if compiles else None)[0])
    assert found[1] == pytest.approx(found[0], rel=1e-4)


SIZES = [1.0, math.inf, 1.0, 1.0, math.nan, 1.0, 1.0, 1.0]


@pytest.mark.parametrize("compiled", ["", "step", "scaler.step", "scaler.unscale_", "scaler.update"])
@pytest.mark.parametrize("optimizer", [OPTIMIZERS["adam"], OPTIMIZERS["sgd"]], ids=["adam", "sgd"])
def test_a_scaler_skips_just_the_steps_that_overflow(optimizer, compiled):
    def constant(optimizer):
        return lr_scheduler.StepLR(optimizer, 99)

    plain, scaled = Run(optimizer, constant), Run(optimizer, constant, GradScaler(init_scale=64, growth_interval=2))
    scaled.model.load_state_dict(plain.model.state_dict())
    if compiled:
        owner, name = (scaled.scaler, compiled[7:]) if "." in compiled else (scaled, compiled)
        setattr(owner, name, tn.compile(getattr(owner, name)))
    scales = []
    for size in SIZES:
        scaled.step(size)
        scales.append(scaled.scaler.get_scale())
    assert scales == [64, 32, 32, 64, 32, 32, 64, 64]
    plain.losses((1,) * 6)
    assert scaled.closure().item() == pytest.approx(plain.closure().item(), rel=1e-4 * (compiled == "step"), abs=0)


@pytest.mark.parametrize("optimizer", [OPTIMIZERS["adam"], Counting], ids=["adam", "own"])
def test_a_scaler_resumes(optimizer, tmp_path):
    first, second = (Run(optimizer, scaler=GradScaler(init_scale=64, growth_interval=3)) for _ in range(2))
    first.losses(SIZES[:3])
    nn.save_checkpoint(tmp_path / "run", first.model, first.optimizer, first.scaler)
    state = first.scaler.state_dict()
    assert state == {"scale": 32, "growth_factor": 2, "backoff_factor": 0.5, "growth_interval": 3, "_growth_tracker": 1}
    with pytest.raises(tn.Error, match="has a gradient scaler, and this one has been given none"):
        nn.load_checkpoint(tmp_path / "run", second.model, second.optimizer)
    nn.load_checkpoint(tmp_path / "run", second.model, second.optimizer, second.scaler)
    assert second.scaler.state_dict() == state
    assert second.losses(SIZES) == first.losses(SIZES)


def test_one_scaler_serves_two_optimizers_and_saves_small_half_gradients():
    a, b, scaler = nn.Parameter(tn.ones(1)), nn.Parameter(tn.ones(1)), GradScaler("cpu")
    first, second = optim.SGD([a], lr=2**29), optim.SGD([b])
    scaler.scale(a.half().float().sum() * 2**-30 + b.half().float().sum()).backward()
    scaler.unscale_(first), scaler.unscale_(first)
    scaler.step(first), scaler.step(second), scaler.update()
    assert (a.item(), b.item(), scaler.get_scale()) == (0.5, 1, 2**15)
    scaler.update(8)
    assert (scaler.get_scale(), GradScaler(enabled=False).scale(a) is a) == (8, True)


@pytest.mark.parametrize("kind", [optim.SGD, Lion])
def test_each_step_unscales_though_no_update_has_come_between(kind):
    weight, scaler = nn.Parameter(tn.ones(1)), GradScaler(init_scale=4)
    optimizer = kind([weight])
    for _ in range(2):
        weight.grad = None
        scaler.scale(weight.sum()).backward()
        scaler.step(optimizer)
        assert weight.grad.item() == 1


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def closure_for(optimizer, x, loss_of):
    def closure():
        optimizer.zero_grad()
        loss = loss_of(x)
        loss.backward()
        return loss

    return closure


@pytest.mark.parametrize(
    ("loss_of", "start", "lr"), [(rosenbrock, [-1.2, 1, 0.5], 1), (lambda x: (x - x.log()).sum(), [3.0], 100)]
)
def test_lbfgs_finds_a_minimum_even_past_a_nan(loss_of, start, lr):
    x = tn.tensor(start, "float64", requires_grad=True)
    optimizer, first = optim.LBFGS([x], lr, 200, line_search_fn="strong_wolfe"), loss_of(x).item()
    assert optimizer.step(closure_for(optimizer, x, loss_of)).item() == first
    assert x.tolist() == pytest.approx([1] * len(start), abs=1e-4)


def test_a_closure_that_fails_leaves_lbfgs_at_its_last_point():
    x = tn.tensor([-1.2, 1], "float64", requires_grad=True)
    optimizer = optim.LBFGS([x], max_iter=99, line_search_fn="strong_wolfe")
    for second in (lambda x: 1 / 0, lambda x: rosenbrock(x).reshape(1).expand(2)[None][0, 5]):
        losses = iter([rosenbrock, second])
        with pytest.raises((ZeroDivisionError, IndexError)):
            optimizer.step(closure_for(optimizer, x, lambda x, losses=losses: next(losses)(x)))
        assert x.tolist() == [-1.2, 1]
    optimizer.step(closure_for(optimizer, x, rosenbrock))
    assert x.tolist() == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: optim.LBFGS([p]).step(), "needs a closure"),
        (lambda p: optim.LBFGS([p]).step(lambda: p), r"the loss \[2\] has 2 numbers, not 1"),
        (lambda p: optim.LBFGS([p], history_size=0), "history_size is 0"),
        (lambda p: optim.LBFGS([{"params": p}, {"params": tn.ones(1)}]), "only one group"),
        (lambda p: lr_scheduler.OneCycleLR(optim.SGD([p]), [1, 2], 9), "max_lr .* has 2 numbers, not 1"),
        (lambda p: lr_scheduler.OneCycleLR(optim.SGD([p]), 1, 9, pct_start=2), "pct_start is 2"),
        (lambda p: lr_scheduler.ReduceLROnPlateau(optim.SGD([p]), factor=1), "factor is 1"),
        (lambda p: lr_scheduler.ReduceLROnPlateau(optim.SGD([p]), "least"), "mode"),
        (lambda p: GradScaler(backoff_factor=1), "backoff_factor is 1"),
        (lambda p: GradScaler().update(0), "the scale is 0"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(tn.Error, match=message):
        call(nn.Parameter(tn.ones(2)))
