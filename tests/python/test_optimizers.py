"""Optimizers, schedules and checkpoints as Python has them. The core's own tests check the arithmetic."""

import copy
import struct
import zlib

import pytest

import tenuto as tn
from tenuto import nn, optim
from tenuto.optim import lr_scheduler


def leaf(*grad):
    made = tn.zeros(len(grad), requires_grad=True)
    made.grad = tn.tensor(grad, dtype="float32")
    return made


def test_groups_have_settings_of_their_own():
    a, b = leaf(1), leaf(1)
    optimizer = optim.SGD([{"params": a}, {"params": iter([b]), "lr": 2, "name": "fast"}], lr=0.5)
    optimizer.step()
    optimizer.param_groups[0]["lr"] = 4
    assert optimizer.step(lambda: "loss") == "loss"
    assert (a.item(), b.item(), optimizer.param_groups[1]["name"]) == (-4.5, -4, "fast")
    optimizer.zero_grad(set_to_none=False)
    assert a.grad.item() == 0
    optimizer.zero_grad()
    assert a.grad is None


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adam, optim.AdamW, optim.RMSprop])
def test_the_signature_has_each_of_the_librarys_settings_and_defaults(kind):
    given = dict(kind([leaf(1)]).param_groups[0])
    usual = dict(optim.Optimizer(kind.__name__.lower(), [leaf(1)]).param_groups[0])
    assert given | {"params": None} == usual | {"params": None}
    assert set(given) <= set(kind.__init__.__annotations__)


def test_a_refused_change_leaves_it_as_it_was():
    optimizer, other = optim.Adam([leaf(1)]), leaf(1)
    for attempt in [
        lambda: optimizer.param_groups[0].__setitem__("betas", (0.5, 2)),
        lambda: optimizer.add_param_group({"params": [other], "lr": -1}),
        lambda: optim.Adam([]),
        lambda: optim.Adam(other),
        lambda: optim.Adam([2 * other]),
        lambda: copy.deepcopy(optimizer),
    ]:
        with pytest.raises(tn.Error):
            attempt()
    optimizer.add_param_group({"params": [other]})
    assert [group["betas"] for group in optimizer.param_groups] == [(0.9, 0.999)] * 2


def test_one_schedule_follows_another():
    optimizer = optim.SGD([leaf(1)], lr=8)
    parts = [lr_scheduler.LinearLR(optimizer, 0.5, total_iters=2), lr_scheduler.StepLR(optimizer, 2, 0.25)]
    with pytest.raises(tn.ArgumentError, match="milestone"):
        lr_scheduler.SequentialLR(optimizer, parts, [2, 3])
    schedule, rates = lr_scheduler.SequentialLR(optimizer, parts, [2]), []
    for _ in range(5):
        rates += schedule.get_last_lr()
        schedule.step()
    assert (rates, schedule.last_epoch) == (pytest.approx([4, 6, 8, 8, 2]), 5)


class Warm(lr_scheduler.LRScheduler):
    def get_lr(self):
        return [rate * self.last_epoch / 4 for rate in self.base_lrs]


class Halving(lr_scheduler.LRScheduler):
    def get_lr(self):
        return [group["lr"] / (2 if self.last_epoch else 1) for group in self.optimizer.param_groups]


class Floored(lr_scheduler.StepLR):
    def get_lr(self):
        return [max(rate, 3) for rate in super().get_lr()]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (Warm, [0, 2, 4, 6]),
        (lambda optimizer: Warm(optimizer, last_epoch=0), [2, 4, 6, 8]),
        (Halving, [8, 4, 2, 1]),
        (lambda optimizer: Floored(optimizer, 1, 0.5), [8, 4, 3, 3]),
        (lambda each: lr_scheduler.SequentialLR(each, [Warm(each), lr_scheduler.StepLR(each, 1)], [2]), [0, 2, 8, 0.8]),
        (lambda each: lr_scheduler.SequentialLR(each, [lr_scheduler.StepLR(each, 1), Warm(each)], [2]), [8, 0.8, 0, 2]),
        (lambda each: lr_scheduler.ChainedScheduler([lr_scheduler.StepLR(each, 2), Halving(each)]), [8, 4, 0.2, 0.1]),
    ],
)
def test_a_schedule_of_your_own_is_followed_and_resumed(make, expected, tmp_path):
    rates, path = [], tmp_path / "run"
    for _ in expected:
        optimizer = optim.SGD([leaf(1)], lr=8)
        schedule = make(optimizer)
        if rates:
            nn.load_checkpoint(path, nn.Module(), optimizer)
        rates += schedule.get_last_lr()
        schedule.step()
        nn.save_checkpoint(path, nn.Module(), optimizer)
    assert rates == pytest.approx(expected)


def test_clipping():
    a, b = leaf(3), leaf(-4)
    assert nn.utils.clip_grad_norm_(iter([a, b]), 2.5).item() == 5
    nn.utils.clip_grad_value_(b, 1)
    assert [a.grad.item(), b.grad.item()] == pytest.approx([1.5, -1], abs=1e-5)


class Run:
    def __init__(self, width=4):
        self.model = nn.Sequential(nn.Linear(3, width), nn.BatchNorm1d(width), nn.Dropout(0.3), nn.Linear(width, 1))
        self.optimizer = optim.AdamW(self.model.parameters(), lr=0.1)
        self.schedule = lr_scheduler.CosineAnnealingLR(self.optimizer, 9)

    def step(self):
        loss = self.model(tn.randn(6, 3)).square().mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss

    def losses(self, step=None):
        return [((step or self.step)().item(), self.schedule.step()) for _ in range(3)]


def test_a_checkpoint_resumes_bit_for_bit_or_changes_nothing(tmp_path):
    first, second, wider, path = Run(), Run(), Run(5), tmp_path / "run é.safetensors"
    first.losses()
    nn.save_checkpoint(path, first.model, first.optimizer, epoch=7, path=-1)
    expected, before = first.losses(), wider.model[3].bias.item()
    assert nn.load_checkpoint(path, second.model, second.optimizer, counters=["epoch"]) == {"epoch": 7}
    with pytest.raises(tn.Error, match=r"^checkpoint_load: "):
        nn.load_checkpoint(path, wider.model, wider.optimizer)
    assert (second.losses(), wider.model[3].bias.item()) == (expected, before)


def test_a_checkpoint_of_chosen_tensors_resumes_them_and_leaves_the_rest(tmp_path):
    def trainee():
        model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
        chosen = {key: weight for key, weight in model.named_parameters() if key.startswith("1.")}
        return model, chosen, optim.Adam(chosen.values(), lr=0.1)

    def step(_, chosen, optimizer):
        optimizer.zero_grad()
        sum(weight.square().sum() for weight in chosen.values()).backward()
        optimizer.step()
        return [weight.tolist() for weight in chosen.values()]

    path, first, second = tmp_path / "run", trainee(), trainee()
    step(*first)
    nn.save_checkpoint(path, *first[1:], step=1)
    assert sorted(key for key in tn.load(path) if not key.startswith("tenuto.")) == ["1.bias", "1.weight"]
    rest = second[0][0].weight.tolist()
    assert nn.load_checkpoint(path, *second[1:], counters=["step"]) == {"step": 1}
    assert step(*second) == step(*first)
    assert second[0][0].weight.tolist() == rest
    with pytest.raises(tn.Error, match=r'it has no tensor "0\.weight"'):
        nn.load_checkpoint(path, second[0])


def test_a_checkpoints_checksum_is_the_one_that_the_manual_describes(tmp_path):
    model, path = nn.Linear(1000, 900), tmp_path / "run"
    model.register_buffer("turned", (tn.randn(2, 3) * 1j).astype("complex64").T.conj_view())
    model.register_buffer("mask", tn.arange(3) > 0)
    nn.save_checkpoint(path, model, optim.SGD(model.parameters()))
    texts = tn.load_metadata(path)
    stored = texts.pop("tenuto.checksum")
    entries = [f"{key}\0{text}\0".encode() for key, text in texts.items()] + [
        f"{name}\0{x.dtype.name}\0".encode() + struct.pack(f"<{x.ndim}q", *x.shape) + x.numpy().tobytes()
        for name, x in tn.load(path).items()
    ]
    assert f"{sum(map(zlib.crc32, entries)) % 2**32:08x}" == stored


def test_a_checkpoint_has_what_a_redefined_state_dict_gives(tmp_path):
    class Adapted(nn.Linear):
        def state_dict(self):
            return {"bias": self.bias.detach()}

    saved, other = Adapted(1, 1), Adapted(1, 1)
    nn.save_checkpoint(tmp_path / "run", saved)
    nn.load_checkpoint(tmp_path / "run", other)
    assert (other.bias.item() == saved.bias.item(), other.weight.item() == saved.weight.item()) == (True, False)


def test_a_whole_step_may_be_compiled():
    runs = []
    for compiles in (False, True):
        tn.manual_seed(0)
        run = Run()
        runs.append([loss for loss, _ in run.losses(tn.compile(run.step) if compiles else None)])
        assert run.model[1].num_batches_tracked.item() == 3
    assert runs[1] == pytest.approx(runs[0], rel=1e-3)


def test_an_optimizer_goes_with_its_last_reference():
    handles = tn._native.tensor_live_handles()
    Run().losses()
    assert tn._native.tensor_live_handles() == handles
