"""ONNX's operators on images, on values that can be worked out by hand. tests/peers has them beside ONNX Runtime."""

import numpy as np
import pytest

import tenuto as tn
from tests.support.onnx_models import graph, model, node

SQUARE = [[[[0, 1], [2, 3]]]]
CORNERS = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
CROP = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
BOXES = [[[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]]]
# The call, x, the other inputs a, b and c, the attributes, and the flattened result.
CASES = [
    ("Resize x _ a", [0, 1, 2, 6], [[0.6]], CORNERS, [0, 6]),
    ("Resize x _ _ a", SQUARE, [[1, 3]], {"axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"}, [0]),
    ("Resize x a _ b", [0, 4], [[0.5, 1.5], [3]], CROP, [2, 4, 9]),
    ("Resize x _ _ a", [[[[[1, 2]], [[3, 4]]]]], [[1, 2, 1, 1, 4]], {}, [1, 1, 2, 2] * 2),
    ("GridSample x a", [[[0, 4]]], [[[[0.0], [0.5]]]], {"align_corners": 1}, [2, 3]),
    ("AffineGrid x a", [[[1, 0, 3], [0, 1, 0]]], [[1, 1, 1, 2]], {}, [2.5, 0, 3.5, 0]),
    ("RoiAlign x a b", SQUARE, [[[0.0, 0, 2, 2]], [0]], {"output_width": 2}, [1, 2]),
    ("DeformConv x a b", SQUARE, [[[[[2.0]]]], [[[[0.5, 0], [0, 0]], [[0, 0.5], [0, -1]]]]], {}, [2, 1, 4, 4]),
    ("Col2Im x a b", [[[1, 2], [3, 4]]], [[3], [2]], {}, [1, 5, 4]),
    ("MaxUnpool x a b", [[[7]]], [[[[2]]], [1, 1, 3]], {"kernel_shape": [2]}, [0, 0, 7]),
    ("DepthToSpace x", np.arange(8).reshape(1, 8, 1, 1), [], {"blocksize": 2}, [0, 2, 4, 6, 1, 3, 5, 7]),
    ("SpaceToDepth x", np.arange(8).reshape(1, 2, 2, 2), [], {"blocksize": 2}, [0, 4, 1, 5, 2, 6, 3, 7]),
    ("CenterCropPad x a", [[1], [2], [3], [4]], [[1, 2]], {}, [2, 0]),
    ("InstanceNormalization x a b", [[[1, 3]]], [[2.0], [1.0]], {"epsilon": 0.0}, [-1, 3]),
    ("NonMaxSuppression x a b c", BOXES, [[[[0.5, 0.9, 0.1]]], [9], [0.5]], {}, [0, 0, 1, 0, 0, 2]),
]


@pytest.mark.parametrize(("call", "x", "others", "attributes", "expected"), CASES, ids=[case[0] for case in CASES])
def test_an_operator(call, x, others, attributes, expected, tmp_path):
    stored = {name: tn.tensor(each).to_numpy() for name, each in zip("abc", others, strict=False)}
    (tmp_path / "model.onnx").write_bytes(model(graph([node(f"y = {call}", **attributes)], **stored), opset=20))
    result = tn.Model.load(tmp_path)(tn.tensor(np.float32(x)))
    assert result.flatten().tolist() == pytest.approx(expected, abs=1e-6)
