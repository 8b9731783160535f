"""ONNX's operators on images beside ONNX Runtime or, for what that lacks, ONNX's reference, over a seeded sweep."""

import os
import random
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import tenuto as tn

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
reference = pytest.importorskip("onnx.reference")

DEVICE = os.environ.get("TENUTO_TEST_DEVICE", "cpu")
SEEDS = range(int(os.environ.get("TENUTO_SEEDS", "40")))


class Trial:
    def __init__(self, seed: int, folder: Path) -> None:
        self.random, self.numbers, self.path = random.Random(seed), np.random.default_rng(seed), folder / "node.onnx"
        self.choice, self.between = self.random.choice, self.random.randint

    def normal(self, *shape: int) -> Any:
        return self.numbers.standard_normal(shape, np.float32)

    def sizes(self, count: int, least: int = 1, most: int = 9) -> list[int]:
        return [self.between(least, most) for _ in range(count)]

    def run(self, name: str, x: Any, others: list[Any], **attributes: Any) -> Any:
        """The inputs after the first are stored in the model."""
        helper = onnx.helper
        stored = {f"in{i}": np.asarray(each) for i, each in enumerate(others) if each is not None}
        names = ["x", *(f"in{i}" * (each is not None) for i, each in enumerate(others))]
        graph = helper.make_graph(
            [helper.make_node(name, names, ["y"], **attributes)],
            name,
            [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
            [helper.make_empty_tensor_value_info("y")],
            [onnx.numpy_helper.from_array(value, key) for key, value in stored.items()],
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10), self.path)
        print(name, x.shape, [each if np.size(each) < 9 else np.shape(each) for each in others], attributes)
        return tn.Model.load(self.path, device=DEVICE)(tn.tensor(x).to(DEVICE)).detach().to("cpu").numpy()

    def compare(self, name: str, x: Any, *others: Any, by_reference: bool = False, **attributes: Any) -> None:
        ours = self.run(name, x, list(others), **attributes)
        peer = (reference.ReferenceEvaluator if by_reference else onnxruntime.InferenceSession)(str(self.path))
        np.testing.assert_allclose(ours, peer.run(None, {"x": x})[0], atol=1e-4, strict=True)


@pytest.fixture(params=SEEDS)
def trial(request: pytest.FixtureRequest, tmp_path: Path) -> Trial:
    return Trial(request.param, tmp_path)


COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_of_an_image(trial: Trial, mode: str) -> None:
    x = trial.normal(2, 3, *trial.sizes(2, 4, 12))
    scales = np.float32([1, 1, trial.choice([0.3, 0.5, 0.7, 2, 2.5]), trial.choice([0.5, 0.7, 1, 3])])
    target = trial.choice([[scales], [None, [2, 3, *trial.sizes(2, 1, 20)]]])
    options = {
        "coordinate_transformation_mode": trial.choice(COORDINATES),
        "nearest_mode": trial.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "cubic_coeff_a": trial.choice([-0.75, -0.5]),
        "exclude_outside": mode == "cubic" and trial.between(0, 1),
    }
    trial.compare("Resize", x, None, *target, mode=mode, **options)


def test_resize_of_any_axes(trial: Trial) -> None:
    rank = trial.between(1, 6)
    x, axes = (
        trial.normal(*trial.sizes(rank, 2, 3 if rank > 3 else 7)),
        trial.random.sample(range(rank), trial.between(1, min(rank, 4))),
    )
    options = {
        "coordinate_transformation_mode": trial.choice(["half_pixel", "asymmetric", "tf_crop_and_resize"]),
        "mode": trial.choice(["linear", "cubic"]),
        "antialias": trial.between(0, 1),
        "extrapolation_value": 7.0,
    }
    region = np.float32(
        [trial.choice([-0.21, 0, 0.31, 0.93]) for _ in axes] + [trial.choice([0.13, 0.97, 1.17]) for _ in axes]
    )
    sizes = trial.sizes(len(axes), 2, 3 if len(axes) > 2 else 6)
    trial.compare("Resize", x, region, None, sizes, axes=axes, by_reference=True, **options)


def test_grid_sample(trial: Trial) -> None:
    count, mode = trial.between(1, 3), trial.choice(["linear", "nearest", "cubic"])
    x, grid = trial.normal(2, 2, *trial.sizes(count, 2, 4)), trial.normal(2, *trial.sizes(count, 1, 3), count)
    # Beyond the border, the cubic filter of PyTorch, which the operator's text follows, is not the reference's.
    padding = trial.choice(["zeros", "reflection", "border"][: 2 if mode == "cubic" else 3])
    options = {"mode": mode, "padding_mode": padding, "align_corners": trial.between(0, 1)}
    trial.compare("GridSample", x, grid, by_reference=count != 2, **options)


def test_roi_align(trial: Trial) -> None:
    corners = trial.numbers.uniform(-6, 24, (5, 2))
    boxes = np.float32(np.hstack([corners, corners + trial.numbers.uniform(0.2, 15, (5, 2))]))
    options = {
        "mode": trial.choice(["avg", "max"]),
        "coordinate_transformation_mode": trial.choice(["half_pixel", "output_half_pixel"]),
        "output_height": trial.between(1, 4),
        "output_width": trial.between(1, 4),
        "sampling_ratio": trial.between(0, 2),
        "spatial_scale": 0.5,
    }
    x = trial.normal(2, trial.choice([3, 16]), 10, 12)
    trial.compare("RoiAlign", x, boxes, trial.numbers.integers(2, size=5), **options)


def test_deform_conv(trial: Trial) -> None:
    groups, sets, taps, pads, stride = (
        trial.between(1, 2),
        trial.between(1, 2),
        trial.sizes(2, 1, 3),
        trial.sizes(2, 0, 1),
        trial.between(1, 2),
    )
    windows = [(5 + 2 * pad - each) // stride + 1 for each, pad in zip(taps, pads, strict=True)]
    each = sets * taps[0] * taps[1]
    others = [
        trial.normal(2, 4 // groups, *taps),
        trial.normal(2, 2 * each, *windows),
        trial.normal(2),
        trial.normal(2, each, *windows),
    ]
    options = {"group": groups, "offset_group": sets, "pads": pads * 2, "strides": [stride] * 2}
    trial.compare("DeformConv", trial.normal(2, 4, 5, 5), *others[: trial.between(2, 4)], by_reference=True, **options)


def test_col2im(trial: Trial) -> None:
    count = trial.between(1, 3)
    image, block, pads, strides = (
        trial.sizes(count, 3, 6),
        trial.sizes(count, 1, 3),
        trial.sizes(2 * count, 0, 2),
        trial.sizes(count, 1, 2),
    )
    windows = (np.add(image, np.add(pads[:count], pads[count:])) - block) // strides + 1
    x = trial.normal(2, 2 * int(np.prod(block)), int(np.prod(windows)))
    trial.compare("Col2Im", x, image, block, pads=pads, strides=strides, by_reference=True)


def test_rearrangements(trial: Trial) -> None:
    block = trial.between(1, 3)
    trial.compare(
        "DepthToSpace", trial.normal(2, 2 * block**2, 2, 3), blocksize=block, mode=trial.choice(["DCR", "CRD"])
    )
    trial.compare("SpaceToDepth", trial.normal(2, 3, 2 * block, 3 * block), blocksize=block)
    trial.compare("CenterCropPad", trial.normal(*trial.sizes(3)), trial.sizes(2), axes=[-1, 0])
    trial.compare("InstanceNormalization", trial.normal(2, 3, *trial.sizes(block, 2)), trial.normal(3), trial.normal(3))
    indices = trial.numbers.permutation(2 * 5 * 5)[:8].reshape(1, 2, 2, 2)
    trial.compare("MaxUnpool", trial.normal(1, 2, 2, 2), indices, [1, 2, 5, 5], kernel_shape=[2, 2], strides=[2, 2])


def test_non_max_suppression(trial: Trial) -> None:
    boxes, scores = np.abs(trial.normal(2, 40, 4)), trial.normal(2, 3, 40).round(1)
    limits = [
        [trial.choice([0, 3, 2**62])],
        np.float32([trial.choice([0, 0.2, 0.5])]),
        np.float32([trial.choice([0.5, 9])]),
    ]
    trial.compare(
        "NonMaxSuppression", boxes, scores, *limits[: trial.between(1, 3)], center_point_box=trial.between(0, 1)
    )


REFUSALS = {
    "cannot be resized by -2": ("Resize", [None, np.float32([1, 1, 1, -2])], {}),
    "either a scale or a size": ("Resize", [None, np.float32([2, 2])], {}),
    "Resize with mode": ("Resize", [None, np.float32([1, 1, 2, 2])], {"mode": "lanczos"}),
    "too many points": ("RoiAlign", [np.float32([[0, 0, 1e30, 1]]), [0]], {}),
    "batch index 1 is out of range": ("RoiAlign", [np.float32([[0, 0, 1, 1]]), [1]], {}),
    "the blocksize cannot be 0": ("SpaceToDepth", [], {"blocksize": 0}),
    "not a multiple of 4": ("DepthToSpace", [], {"blocksize": 2}),
    "offset": ("DeformConv", [np.ones((1, 2, 1, 1), np.float32), np.ones((1, 2, 3, 3), np.float32)], {}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause(cause: str, tmp_path: Path) -> None:
    name, others, attributes = REFUSALS[cause]
    with pytest.raises(tn.Error, match=cause):
        Trial(0, tmp_path).run(name, np.ones((1, 2, 4, 4), np.float32), others, **attributes)
