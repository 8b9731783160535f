"""Resizing, sampling, patches, pooling with indices and instance norm beside PyTorch, over a seeded sweep."""

from typing import Any

import numpy as np
import pytest
import torch
from test_convolution import DEVICE, SEEDS, Trial

import tenuto as tn

pytestmark = [pytest.mark.parametrize("seed", SEEDS)]


def functional(library: Any) -> Any:
    return tn.nn.functional if library is tn else library


def compare(trial: Trial, name: str, arrays: list[Any], *arguments: Any, **options: Any) -> None:
    print(name, [array.shape for array in arrays], [array.strides for array in arrays], arguments, options)
    trial.compare(lambda xp, *operands: getattr(functional(xp), name)(*operands, *arguments, **options), arrays)


def image(trial: Trial, least: int = 1) -> Any:
    return trial.array(
        trial.random.randint(1, 3), trial.random.choice([1, 3, 7, 16, 21]), *trial.sizes([least] * trial.rank)
    )


def resizing(trial: Trial, x: Any, least: int = 1) -> dict[str, Any]:
    """No factor but 1 leaves a size as it is, since PyTorch's kernels do not agree on what that gives."""
    if trial.random.random() < 0.5:
        sizes = [trial.random.choice([1, size, 2 * size, trial.random.randint(1, 70)]) for size in x.shape[2:]]
        return {"size": [max(size, least) for size in sizes]}
    factors = [
        trial.random.choice(
            [f for f in (0.11, 0.5, 0.7, 1, 1.3, 2, 2.5, 3) if f * size >= least and (f == 1 or int(f * size) != size)]
        )
        for size in x.shape[2:]
    ]
    return {"scale_factor": factors, "recompute_scale_factor": trial.random.choice([None, None, True])}


def test_interpolate(seed: int) -> None:
    trial = Trial(seed)
    x = image(trial)
    mode = trial.random.choice(["area", *[["linear"], ["bilinear", "bicubic"], ["trilinear"]][trial.rank - 1] * 3])
    antialias = trial.rank == 2 and seed % 2 == 0
    options = resizing(trial, x, 1 + antialias)  # PyTorch antialiases wrongly to a width of 1
    if mode != "area":
        options |= {"align_corners": trial.random.choice([None, True]), "antialias": antialias}
    compare(trial, "interpolate", [x], mode=mode, **options)


def test_nearest(seed: int) -> None:
    """In float32, where PyTorch's forward pass makes the same choices in each layout."""
    trial = Trial(seed)
    x = image(trial).astype(np.float32)
    options = resizing(trial, x) | {"mode": trial.random.choice(["nearest", "nearest-exact"])}
    print(x.shape, options)
    positions = torch.arange(x.size, dtype=torch.float32).reshape(x.shape)
    chosen = torch.nn.functional.interpolate(positions, **options).long()
    trial.dtype = np.float32
    trial.compare(lambda xp, own: tn.nn.functional.interpolate(own, **options) if xp is tn else own.take(chosen), [x])


def test_grid_sample(seed: int) -> None:
    trial = Trial(seed)
    trial.rank = max(trial.rank, 2)
    x = image(trial)
    # Multiples of 2^-10 but no coarser, so that float32 and float64 put a point on the same side of a pixel.
    grid = (np.floor(trial.array(len(x), *trial.sizes([1] * trial.rank), trial.rank) * 512) + 0.5) / 512
    options = {
        "mode": trial.random.choice(["bilinear", "nearest", "bicubic"][: 5 - trial.rank]),
        "padding_mode": trial.random.choice(["zeros", "border", "reflection"]),
        "align_corners": seed % 2 == 0,
    }
    compare(trial, "grid_sample", [x, grid], **options)


@pytest.mark.filterwarnings("ignore:Since version 1.3.0")
def test_affine_grid(seed: int) -> None:
    trial = Trial(seed)
    trial.rank = max(trial.rank, 2)
    theta = trial.array(2, trial.rank, trial.rank + 1)
    compare(trial, "affine_grid", [theta], [2, 3, *trial.sizes([1] * trial.rank)], seed % 2 == 0)


def test_unfold_and_fold(seed: int) -> None:
    trial = Trial(seed)
    trial.rank = 2
    options = {
        "kernel_size": trial.each(1, 2, 3, 4),
        "dilation": trial.each(1, 1, 2),
        "padding": trial.each(0, 0, 1, 5),
    }
    options["stride"] = trial.each(1, 1, 2, 4)
    x = trial.input(trial.random.choice([1, 3]), trial.sizes([7, 7]))
    compare(trial, "unfold", [x], **options)
    columns = trial.array(*torch.nn.functional.unfold(torch.zeros(x.shape), **options).shape)
    compare(trial, "fold", [columns], x.shape[-2:], **options)


def test_windows_of_a_tensor(seed: int) -> None:
    trial = Trial(seed)
    x, (size, step, other) = image(trial, 4), (trial.random.randint(1, 4) for _ in range(3))
    trial.compare(lambda _, own: own.unfold(-1, size, step).unfold(2, 1 if own.ndim == 3 else other, 1) * 2, [x])


def test_pixel_shuffles(seed: int) -> None:
    trial = Trial(seed)
    r, batch = trial.random.randint(1, 4), [2, 3][: trial.rank - 1]
    compare(trial, "pixel_shuffle", [trial.array(*batch, 3 * r * r, 4, 5)], r)
    compare(trial, "pixel_unshuffle", [trial.array(*batch, 3, 4 * r, 5 * r)], r)


def test_pooling_with_indices(seed: int) -> None:
    trial = Trial(seed)
    kernel, stride = trial.each(1, 2, 3), trial.each(1, 2, 3)
    x = trial.for_pooling(trial.sizes([5] * trial.rank))
    name, arguments = f"max_pool{trial.rank}d", (kernel, stride, [each // 2 for each in kernel], 1, seed % 2 == 0)
    if seed % 3 == 0:
        name, arguments = f"adaptive_{name}", (trial.each(1, 2, 3, 7),)

    def pooled(xp: Any, own: Any) -> Any:
        return getattr(functional(xp), name)(own, *arguments, return_indices=True)

    trial.compare(lambda xp, own: pooled(xp, own)[0], [x])
    expected = pooled(torch.nn.functional, torch.tensor(np.ascontiguousarray(x)))[1]
    np.testing.assert_array_equal(pooled(tn, tn.from_numpy(x).to(DEVICE))[1].to("cpu").numpy(), expected.numpy())


def test_unpooling(seed: int) -> None:
    trial = Trial(seed)
    kernel = trial.each(1, 2, 3)
    sizes = trial.sizes(kernel) if seed % 2 else [3 * each for each in kernel]
    x = trial.input(trial.random.choice([1, 3, 16]), sizes)

    def there_and_back(xp: Any, own: Any) -> Any:
        pooled = getattr(functional(xp), f"max_pool{trial.rank}d")(own, kernel, return_indices=True)
        size = sizes if seed % 2 else None
        return getattr(functional(xp), f"max_unpool{trial.rank}d")(*pooled, kernel, output_size=size)

    trial.compare(there_and_back, [x])


def compare_layers(trial: Trial, name: str, x: Any, *arguments: Any, **options: Any) -> None:
    print(name, x.shape, arguments, options)
    theirs = getattr(torch.nn, name)(*arguments, **options).double()
    ours = getattr(tn.nn, name)(*arguments, **options).to(device=DEVICE, dtype=x.dtype.name)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours.load_state_dict({key: tn.from_numpy(value.numpy()) for key, value in theirs.state_dict().items()})
    for is_training in (True, False):
        ours.train(is_training), theirs.train(is_training)
        trial.compare(lambda xp, own: (ours if xp is tn else theirs)(own), [x])
    for key, value in theirs.state_dict().items():
        np.testing.assert_allclose(ours.state_dict()[key].to("cpu").numpy(), value.numpy(), atol=1e-5)
    for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        trial.assert_close(one.grad, other.grad)


def test_instance_norm(seed: int) -> None:
    trial = Trial(seed)
    options = {"affine": seed % 2 == 0, "track_running_stats": seed % 3 == 0}
    compare_layers(trial, f"InstanceNorm{trial.rank}d", trial.input(5, trial.sizes([4] * trial.rank)), 5, **options)


def test_padding_modes(seed: int) -> None:
    trial = Trial(seed)
    options = {"padding": trial.random.choice(["same", 1, trial.each(0, 1, 3)]), "dilation": trial.each(1, 2)}
    options["padding_mode"] = trial.random.choice(["reflect", "replicate", "circular"])
    x = trial.input(2, trial.sizes([5] * trial.rank))
    compare_layers(trial, f"Conv{trial.rank}d", x, 2, 3, trial.each(1, 2, 3), **options)
