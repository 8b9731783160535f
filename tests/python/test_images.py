"""What the operations on images refuse, and what a comparison of values does not show."""

import math
import pickle

import numpy as np
import pytest

import tenuto as tn
from tenuto import nn
from tenuto.nn import functional as F  # noqa: N812

X, GRID = tn.ones(1, 2, 4, 4), tn.zeros(1, 3, 3, 2)
INDICES = tn.zeros((1, 2, 4, 4), dtype="int64")
REFUSALS = {
    "either a size or a scale factor": lambda: F.interpolate(X, 3, 2),
    "needs either a size": lambda: F.interpolate(X),
    "the size cannot be 0": lambda: F.interpolate(X, (0, 2)),
    "3 scale factors": lambda: F.interpolate(X, scale_factor=(1, 2, 3)),
    "the scale factor nan": lambda: F.interpolate(X, scale_factor=math.nan),
    "the scale factor 0.1 gives": lambda: F.interpolate(X, scale_factor=0.1),
    "trilinear needs 5 axes": lambda: F.interpolate(X, 2, mode="trilinear"),
    "align_corners is only": lambda: F.interpolate(X, 2, align_corners=True),
    "antialias is only": lambda: F.interpolate(X, 2, mode="area", antialias=True),
    "empty spatial axis": lambda: F.interpolate(X[:, :, :0], 2),
    r"the grid \[1, 3, 3, 1\] needs": lambda: F.grid_sample(X, GRID[..., :1]),
    "both need 4 axes": lambda: F.grid_sample(X, GRID[0]),
    "the grid cannot be int64": lambda: F.grid_sample(X, GRID.astype("int64")),
    r"theta \[1, 2, 2\]": lambda: F.affine_grid(tn.ones(1, 2, 2), X.shape),
    "a kernel that spans 5": lambda: F.unfold(X, 5),
    "multiple of 4 taps for each of 9 windows": lambda: F.fold(tn.ones(1, 4, 8), 4, 2),
    "no window of size 5": lambda: X.unfold(2, 5, 1),
    "the step cannot be 0": lambda: X.unfold(2, 2, 0),
    "channels of .* not a multiple of 4": lambda: F.pixel_shuffle(X, 2),
    "height and width of .* not a multiple of 3": lambda: F.pixel_unshuffle(X, 3),
    r"the sizes \[3, -1\] do not make axis 2": lambda: X.unflatten(2, (3, -1)),
    "cannot crop": lambda: F.pad(X, (-3, -2)),
    "dropout2d: p is -0.1": lambda: F.dropout2d(X, -0.1),
    "dropout1d: the input .* needs 3 axes": lambda: F.dropout1d(X),
    "one value for each channel": lambda: F.instance_norm(X[:, :, :1, :1]),
    "needs 3 axes, or 2 without a batch": lambda: nn.InstanceNorm1d(2)(X),
    "too small to give a padding of 4": lambda: nn.Conv2d(2, 2, 3, padding=4, padding_mode="reflect")(X),
    "padding_mode": lambda: nn.Conv2d(2, 2, 3, padding_mode="mirror")(X),
    "the indices .* do not have the shape": lambda: F.max_unpool2d(X, INDICES[0], 2),
    "the output size 12 is not within a stride of 8": lambda: F.max_unpool2d(X, INDICES, 2, output_size=(8, 12)),
    "position 64 is out of range": lambda: F.max_unpool2d(X, INDICES + 64, 2),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(tn.Error, match=cause):
        REFUSALS[cause]()


@pytest.mark.parametrize("shape", [(2, 1, 9000), (1, 3, 5, 7000), (2, 40, 3, 500), (1, 2, 3, 4, 33)])
@pytest.mark.parametrize("factor", [0.4, 2.5])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_long_rows_are_resized_in_strips(shape, factor, dtype):
    values = np.random.default_rng(0).integers(-8, 8, shape).astype(np.float32)
    outputs, mode = int(shape[-1] * factor), ("linear", "bilinear", "trilinear")[len(shape) - 3]
    at = np.clip((np.arange(outputs) + 0.5) / factor - 0.5, 0, shape[-1] - 1)
    expected = np.apply_along_axis(lambda line: np.interp(at, np.arange(shape[-1]), line), -1, values)
    shares = np.zeros(shape[-1] + 1)
    np.add.at(shares, at.astype(int), 1 - at % 1)
    np.add.at(shares, at.astype(int) + 1, at % 1)
    tolerance = 1e-5 if dtype == "float32" else 0.04
    for array in (values, np.moveaxis(np.moveaxis(values, 1, -1).copy(), -1, 1)):
        x = tn.from_numpy(array).astype(dtype).requires_grad_()
        y = F.interpolate(x, scale_factor=[1] * (len(shape) - 3) + [factor], mode=mode)
        y.sum().backward()
        np.testing.assert_allclose(y.detach().float(), expected, atol=tolerance)
        np.testing.assert_allclose(x.grad.float(), np.broadcast_to(shares[:-1], shape), atol=tolerance)


def test_a_nan_reaches_only_what_uses_it():
    x = tn.zeros(1, 1, 1, 40)
    x[..., 20] = math.nan
    resized = F.interpolate(x, scale_factor=(1, 2), mode="bilinear")
    assert tn.isnan(resized).flatten().nonzero()[0].tolist() == [39, 40, 41, 42]
    beyond = tn.tensor([[[[0.03, 5.0], [1e30, 0.0], [math.nan, 0.0]]]])
    assert str(F.grid_sample(x, beyond).flatten().tolist()) == "[0.0, 0.0, nan]"


def test_an_empty_batch_costs_nothing_at_any_size():
    side = 2**27
    assert F.interpolate(X[:0], side, mode="bicubic").shape == (0, 2, side, side)
    assert F.affine_grid(tn.ones(0, 2, 3), (0, 1, side, side)).shape == (0, side, side, 2)


def test_nearest_keeps_every_bit_of_an_integer():
    labels = tn.tensor([[[2**62 + 1, -3]]])
    assert F.interpolate(labels, 4).tolist() == [[[2**62 + 1, 2**62 + 1, -3, -3]]]


def test_bytes_do_not_wrap_where_a_cubic_overshoots():
    edge = tn.tensor([[[[0, 0, 255, 255]]]], dtype="uint8")
    assert F.interpolate(edge, (1, 8), mode="bicubic").flatten().tolist() == [0, 0, 0, 58, 197, 255, 255, 255]


@pytest.mark.parametrize(("rank", "shape", "shared"), [(1, (400, 3), 1), (2, (20, 20, 3), 1), (3, (400, 2, 1, 3), 3)])
def test_dropout_takes_whole_channels(rank, shape, shared):
    tn.manual_seed(0)
    x = tn.ones(shape, requires_grad=True)
    y = getattr(nn, f"Dropout{rank}d")(0.75)(x)
    y.sum().backward()
    channels = y.detach().numpy().reshape(400, -1)
    assert channels.shape[1] == math.prod(shape[-shared:])
    assert {*map(tuple, channels)} == {(0,) * channels.shape[1], (4,) * channels.shape[1]}
    assert 70 < np.count_nonzero(channels[:, 0]) < 130
    assert x.grad.tolist() == y.tolist()


def test_dropout_in_place():
    x = tn.ones(2, 2, 2, requires_grad=True)
    y = x * 3
    assert nn.Dropout1d(1.0, inplace=True)(y) is y
    y.sum().backward()
    assert not y.any()
    assert not x.grad.any()
    assert F.dropout(x, 1.0, False, True) is x


def test_a_negative_padding_crops():
    assert F.pad(tn.arange(6).reshape(2, 3), (-1, 1, 0, -1), value=9).tolist() == [[1, 2, 9]]


def test_windows_are_a_view_that_cannot_be_written_where_they_overlap():
    x = tn.zeros(5)
    windows = x.unfold(0, 2, 1)
    x.unfold(0, 1, 2).fill_(1)
    assert windows.tolist() == [[1, 0], [0, 1], [1, 0], [0, 1]]
    with pytest.raises(tn.Error, match="repeats its elements"):
        windows.fill_(2)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("name", "size"), [("max_pool", 2), ("adaptive_max_pool", 1)])
def test_the_functional_max_pools_return_indices(name, size, rank):
    x = tn.arange(2.0**rank).reshape(1, 1, *[2] * rank)
    maxima, indices = getattr(F, f"{name}{rank}d")(x * 3, size, return_indices=True)
    assert (maxima.item(), indices.item()) == (3 * (2**rank - 1), 2**rank - 1)


@pytest.mark.parametrize("place", [0, 1, 150_000, -2, -1])
def test_one_bad_index_among_many_is_found(place):
    x, indices = tn.ones(1, 3, 100_001), tn.tile(tn.arange(100_001), (1, 3, 1))
    indices.view(-1)[place] = 100_001
    with pytest.raises(IndexError, match="position 100001 is out of range"):
        F.max_unpool1d(x, indices, 1)


def test_the_layers():
    x = tn.arange(16.0).reshape(1, 1, 4, 4)
    maxima, indices = nn.MaxPool2d(2, return_indices=True)(x)
    assert nn.MaxUnpool2d(2)(maxima, indices, output_size=x.shape).sum().item() == 5 + 7 + 13 + 15
    assert nn.Upsample(scale_factor=(1, 2))(x).shape == (1, 1, 4, 8)
    there_and_back = nn.Sequential(
        nn.PixelUnshuffle(2), nn.PixelShuffle(2), nn.Unfold(2, stride=2), nn.Fold(4, 2, stride=2)
    )
    assert there_and_back(x).tolist() == x.tolist()
    assert "padding_mode='circular'" in repr(nn.Conv1d(1, 1, 1, padding_mode="circular"))


def test_a_layer_that_was_pickled_before_it_had_an_option():
    layers = nn.Sequential(nn.Conv2d(2, 1, 1), nn.MaxPool2d(2))
    del layers[0].padding_mode, layers[1].return_indices
    assert pickle.loads(pickle.dumps(layers))(X).shape == (1, 1, 2, 2)
