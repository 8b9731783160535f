"""Single ONNX nodes, each with its inputs and the outputs that NumPy gives."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import tenuto as tn
from tests.support.onnx_models import graph, model, node, noise


class Case(NamedTuple):
    operator: str
    inputs: list
    outputs: tuple
    attributes: dict
    opset: int

    def __str__(self):
        return f"{self.operator}-{self.opset}"

    def load(self, folder, stores=False, **options):
        """The model and its inputs. With `stores`, all but the first of those are in the file."""
        names = ["_" if each is None else f"x{i}" for i, each in enumerate(self.inputs)]
        given = {name: each for name, each in zip(names, self.inputs, strict=True) if each is not None}
        stored = {name: given.pop(name) for name in list(given)[1:] if stores}
        outputs = " ".join(f"y{i}" for i in range(len(self.outputs)))
        only = node(f"{outputs} = {self.operator} {' '.join(names)}", **self.attributes)
        (folder / "model.onnx").write_bytes(model(graph([only], " ".join(given), outputs, **stored), self.opset))
        return tn.Model.load(folder / "model.onnx", **options), given

    def run(self, folder, stores=False, **options):
        loaded, given = self.load(folder, stores, **options)
        results = loaded.run({name: tn.tensor(each, **options) for name, each in given.items()})
        return [each.detach().to("cpu").to_numpy() for each in results.values()]

    def check(self, folder, stores=False, **options):
        for ours, right in zip(self.run(folder, stores, **options), self.outputs, strict=True):
            if right.dtype.kind == "f":
                np.testing.assert_allclose(ours, right, rtol=1e-4, atol=1e-5, strict=True)
            else:
                np.testing.assert_array_equal(ours, right, strict=True)


def array(value):
    value = np.asarray(value)
    return value.astype(np.float32) if value.dtype == np.float64 else value


def case(operator, inputs, outputs=0, opset=26, **attributes):
    inputs = [None if each is None else array(each) for each in inputs]
    return Case(
        operator, inputs, tuple(map(array, outputs if isinstance(outputs, tuple) else [outputs])), attributes, opset
    )


def integers(dtype, *shape):
    return np.random.default_rng(shape).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)


def softmax(scores, axis=-1):
    return np.exp(scores) / np.exp(scores).sum(axis, keepdims=True)


def standardized(values, axes):
    return (values - values.mean(axes, keepdims=True)) / np.sqrt(values.var(axes, keepdims=True) + 1e-5)


def windows(images, taps, pads, stride=1, dilation=1, fill=0):
    """As [batch, channels, rows, columns, taps, taps], for pads in ONNX's order."""
    padded = np.pad(images, [(0, 0), (0, 0), pads[0::2], pads[1::2]], constant_values=fill)
    span = (taps - 1) * dilation + 1
    return sliding_window_view(padded, (span, span), (2, 3))[:, :, ::stride, ::stride, ::dilation, ::dilation]


def conv(images, weight, *settings):
    each = windows(images, weight.shape[2], *settings)
    groups = images.shape[1] // weight.shape[1]
    pairs = zip(np.split(each, groups, 1), np.split(weight, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *pair) for pair in pairs], 1)


def conv_transpose(images, weight, stride):
    spread = np.zeros(images.shape[:2] + tuple((size - 1) * stride + 1 for size in images.shape[2:]))
    spread[:, :, ::stride, ::stride] = images
    return conv(spread, weight.swapaxes(0, 1)[:, :, ::-1, ::-1], [weight.shape[2] - 1] * 4)


def scattered(function, target, where, updates):
    target = target.copy()
    function.at(target, where, updates)
    return target


def parts(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


def saturated(values, dtype):
    return values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


x, other, vector, square = noise(2, 3, 4), noise(3, 4), noise(4), noise(3, 3)
positive, fraction, empty = abs(x) + 1, np.tanh(x) * 0.9, np.zeros((2, 0), np.float32)
whole, divisors = np.int32([7, -7, 7, -7, 6, 0]), np.int32([2, 2, -2, -2, -3, -5])
erf, sigmoid = np.vectorize(math.erf), lambda values: 1 / (1 + np.exp(-values))

UNARY = {
    "Abs": np.abs, "Acos": np.arccos, "Asin": np.arcsin, "Asinh": np.arcsinh, "Atan": np.arctan, "Atanh": np.arctanh,
    "Ceil": np.ceil, "Cos": np.cos, "Cosh": np.cosh, "Erf": erf, "Exp": np.exp, "Floor": np.floor, "Neg": np.negative,
    "Round": np.round, "Sigmoid": sigmoid, "Sign": np.sign, "Sin": np.sin, "Sinh": np.sinh, "Tan": np.tan,
    "Tanh": np.tanh,
}  # fmt: skip
BINARY = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum, "Min": np.minimum, "Sum": np.add,
    "Equal": np.equal, "Less": np.less, "LessOrEqual": np.less_equal, "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal, "BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
}  # fmt: skip

ELEMENTWISE = [
    *(case(name, [fraction], function(fraction)) for name, function in UNARY.items()),
    *(case(name, [whole[:, None], whole], function(whole[:, None], whole)) for name, function in BINARY.items()),
    *(
        case(name, [x > 0, other > 0], getattr(np, f"logical_{name.lower()}")(x > 0, other > 0))
        for name in ("And", "Or", "Xor")
    ),
    case("Acosh", [positive + 1], np.arccosh(positive + 1)),
    case("Log", [positive], np.log(positive)),
    case("Sqrt", [positive], np.sqrt(positive)),
    case("Reciprocal", [positive], 1 / positive),
    case("Not", [x > 0], x <= 0),
    case("BitwiseNot", [whole], ~whole),
    case("BitShift", [np.uint8([129, 6]), np.uint8(1)], np.uint8([2, 12]), direction="LEFT"),
    case("BitShift", [np.uint8([129, 6]), np.uint8(1)], np.uint8([64, 3]), direction="RIGHT"),
    case("Div", [x, positive], x / positive),
    case("Div", [whole, divisors], np.int32([3, -3, -3, 3, -2, 0])),
    case("Div", [[-(2**62) - 1], [1]], [-(2**62) - 1]),
    case("Mod", [whole, divisors], whole % divisors),
    case("Mod", [whole, divisors], np.fmod(whole, divisors), fmod=1),
    case("Mod", [x * 5, other], np.fmod(x * 5, other), fmod=1),
    case("Pow", [x, 3], x**3),
    case("Pow", [np.int32([4, 4097]), [0.5, 2.0]], np.int32([2, 4097**2])),
    case("Pow", [np.float16([-1]), 2049], np.float16([-1])),
    case("Mean", [x, other, vector], (x + other + vector) / 3),
    case("Where", [x > 0, other, vector], np.where(x > 0, other, vector)),
    case("Clip", [x, None, 0.5], x.clip(None, 0.5)),
    case("Clip", [whole, np.int32(3), np.int32(1)], np.ones_like(whole)),
    case("IsNaN", [[np.nan, np.inf]], [True, False]),
    case("IsInf", [[np.nan, np.inf, -np.inf]], [False, True, True]),
    case("IsInf", [[np.nan, np.inf, -np.inf]], [False, False, True], detect_positive=0),
    case("Relu", [x], x.clip(0)),
    case("LeakyRelu", [x], np.maximum(x, x / 100)),
    case("PRelu", [x, vector], np.where(x < 0, x * vector, x)),
    case("PRelu", [whole, divisors], np.where(whole < 0, whole * divisors, whole)),
    case("ThresholdedRelu", [x], x * (x > 1)),
    case("Elu", [x], np.where(x < 0, 2 * np.expm1(x), x), alpha=2.0),
    case("Celu", [x], np.where(x < 0, 2 * np.expm1(x / 2), x), alpha=2.0),
    case("Selu", [x], 3 * np.where(x < 0, 1.6732632 * np.expm1(x), x), gamma=3.0),
    case("HardSigmoid", [x * 3], (x * 0.6 + 0.5).clip(0, 1)),
    case("HardSwish", [x * 3], x * 3 * (x / 2 + 0.5).clip(0, 1)),
    case("Softplus", [x], np.logaddexp(x, 0)),
    case("Softsign", [x], x / positive),
    case("Mish", [x], x * np.tanh(np.logaddexp(x, 0))),
    case("Swish", [x], x * sigmoid(2 * x), alpha=2.0),
    case("Gelu", [x], x * (1 + erf(x / 2**0.5)) / 2),
    case("Gelu", [x], x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2, approximate="tanh"),
    case("Shrink", [x], (x - np.sign(x)) * (abs(x) > 0.5), bias=1.0),
    case("Cast", [x * 9], np.int8(x * 9), to=3),
    case("CastLike", [whole, np.float16(0)], np.float16(whole)),
    case("BitCast", [x], x.view(np.int32), to=6),
    case("BitCast", [np.int8([-1])], np.uint8([255]), to=2),
]

SHAPES = [
    case("Reshape", [x, [0, -1]], x.reshape(2, 12)),
    case("Reshape", [empty, [0, 5]], empty.reshape(0, 5), allowzero=1),
    case("Flatten", [x], x.reshape(24, 1), axis=3),
    case("Flatten", [empty], empty, axis=-1),
    case("Squeeze", [x[:1, :1]], x[0, 0]),
    case("Squeeze", [x[:1, :1]], x[:1, 0], 11, axes=[-2]),
    case("Unsqueeze", [x, [-1, 0]], x[None, ..., None]),
    case("Transpose", [x], x.T),
    case("Transpose", [x], x.transpose(1, 2, 0), perm=[1, 2, 0]),
    case("Expand", [x[:, :1], [5, 1]], x[:, :1].repeat(5, 1)),
    case("Slice", [x, [1, -9], [2**63 - 1, 2]], x[1:, :2]),
    case("Slice", [x, [9], [-(2**63)], [-1], [-2]], x[..., ::-2]),
    case("Slice", [x, [-2], [2**63 - 1], [1], [-1]], x[:, -2::-1]),
    case("Slice", [x, [-9], [-9], [1], [-1]], x[:, :1]),
    case("Slice", [x, [0], [-(2**63)]], x[:0]),
    case("Split", [whole[:5]], (whole[:2], whole[2:4], whole[4:5]), num_outputs=3),
    case("Split", [x], (x[:, :0], x), 11, axis=1, split=[0, 3]),
    case("Concat", [x, x[:, :0], x[:, :1]], np.concatenate([x, x[:, :1]], 1), axis=-2),
    case("Tile", [other, [2, 3]], np.tile(other, (2, 3))),
    case("Pad", [other, [1, -1, 0, 2], 7.0], np.pad(other[:, 1:], [(1, 0), (0, 2)], constant_values=7)),
    *(
        case("Pad", [x, [2, 1], None, [-1]], np.pad(x, [(0, 0), (0, 0), (2, 1)], mode), mode=mode)
        for mode in ("edge", "reflect", "wrap")
    ),
    case("Pad", [[True], [1, 0]], [False, True]),
    case("Trilu", [x, 1], np.triu(x, 1)),
    case("Trilu", [x], np.tril(x), upper=0),
    case("ConstantOfShape", [[2, 0]], empty),
    case("ConstantOfShape", [[2]], np.int8([3, 3]), value=np.int8([3])),
    case("EyeLike", [other], np.eye(3, 4, 1, np.int32), k=1, dtype=6),
    case("Range", [np.int32(5), np.int32(0), np.int32(-2)], np.int32([5, 3, 1])),
    case("OptionalGetElement", [x], x),
    case("OptionalHasElement", [x], True),
    case("OptionalHasElement", [None], False),
]

rows, repeats = np.array([[0, 0, 1, 1], [1, -1, 0, 1]]), np.array([[1], [0], [1], [1], [-1]])
pairs = np.array([[1, 0, 2], [0, 5, 5], [1, 0, 2], [1, 0, 1]])
COMBINED = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}

INDEXING = [
    case("Gather", [x, -1], x[:, -1], axis=1),
    case("Gather", [x, np.int32(rows)], x[:, :, rows], axis=-1),
    case("GatherElements", [other, rows], np.take_along_axis(other, rows, 0)),
    case("GatherND", [x, [[1, 2], [0, -1]]], x[[1, 0], [2, -1]]),
    case("GatherND", [x, rows[..., None]], x[[[0], [1]], rows], batch_dims=1),
    case("ScatterElements", [other[:1], [[3, -4]], [[8.0, 9.0]]], [[9, *other[0, 1:3], 8]], axis=1),
    case("Scatter", [[0, 0], [1], [5]], [0, 5], 11),
    case("ScatterND", [x, [[1]], other[None]], np.stack([x[0], other])),
    *(
        each
        for name, function in COMBINED.items()
        for each in (
            case(
                "ScatterElements",
                [other, rows, x[0, :2]],
                scattered(function, other, (rows, range(4)), x[0, :2]),
                reduction=name,
            ),
            case(
                "ScatterND",
                [x, repeats, noise(5, 3, 4)],
                scattered(function, x, repeats[:, 0], noise(5, 3, 4)),
                reduction=name,
            ),
        )
    ),
    case(
        "TensorScatter",
        [np.zeros((2, 3)), [[1.0, 2], [3, 4]], [0, 2]],
        [[1.0, 2, 0], [4, 0, 3]],
        axis=1,
        mode="circular",
    ),
    case("ReverseSequence", [other[:2], [3, 0]], [other[0, [2, 1, 0, 3]], other[1]], batch_axis=0, time_axis=1),
    case("OneHot", [[-1, 3, 0], 3, [2, 5]], [[2, 2, 5], [2, 2, 2], [5, 2, 2]], axis=0),
    case("NonZero", [x > 0], np.stack(np.nonzero(x > 0))),
    case("Compress", [x, [False, True]], x[:, 1:2], axis=1),
    case("Compress", [x, [True, False, True]], x.flat[[0, 2]]),
    case("Unique", [[2, 1, 1, 3]], ([2, 1, 3], [0, 1, 3], [0, 1, 1, 2], [1, 2, 1]), sorted=0),
    case("Unique", [pairs.T], (pairs[[1, 3, 0]].T, [1, 3, 0], [2, 0, 2, 1], [1, 1, 2]), axis=1),
]

REDUCED = {
    "Sum": positive.sum(1), "Prod": positive.prod(1), "Mean": positive.mean(1), "Max": positive.max(1),
    "Min": positive.min(1), "L1": positive.sum(1), "L2": np.linalg.norm(positive, axis=1),
    "SumSquare": (positive**2).sum(1),
    "LogSum": np.log(positive.sum(1)), "LogSumExp": np.log(np.exp(positive).sum(1)),
}  # fmt: skip

REDUCTIONS = [
    *(case(f"Reduce{name}", [positive, [-2]], right, keepdims=0) for name, right in REDUCED.items()),
    case("ReduceMean", [x], x.mean((0, 2), keepdims=True), 11, axes=[0, 2]),
    case("ReduceMean", [np.int32([-3, -4])], np.int32([-3])),
    case("ReduceL1", [x], abs(x), noop_with_empty_axes=1),
    case("ReduceMax", [empty, [1]], [[-np.inf]] * 2),
    case("ReduceMax", [empty > 0], [[False]]),
    case("ReduceMin", [np.int64(empty)], [[2**63 - 1]]),
    case("GlobalAveragePool", [x], x.mean(2, keepdims=True)),
    case("GlobalMaxPool", [x], x.max(2, keepdims=True)),
    case("GlobalLpPool", [x], abs(x).sum(2, keepdims=True), p=1),
    case("ArgMax", [rows], [3, 3], axis=1, keepdims=0, select_last_index=1),
    case("ArgMin", [rows], [[0, 1, 1, 0]]),
    case("TopK", [whole, [3]], (np.int32([7, 7, 6]), [0, 2, 4])),
    case("CumSum", [np.int32([1, 2, 3]), 0], np.int32([5, 3, 0]), reverse=1, exclusive=1),
    case("CumProd", [x, -1], x.cumprod(-1)),
    case("MatMul", [x, vector], x @ vector),
    case("Gemm", [x[0], other, square[0]], x[0] @ other.T + square[0], transB=1),
    case("Gemm", [x[0], other, vector], x[0].T @ other / 2 + 3 * vector, transA=1, alpha=0.5, beta=3.0),
    case("Gemm", [pairs, pairs], pairs.T @ pairs, transA=1),
    case("Einsum", [x, other], np.einsum("bij,kj->bki", x, other), equation="...ij, kj -> ...ki"),
    case("Det", [square], np.linalg.det(square)),
]

gains, shifts, means, variances = square[0], square[1], square[2], positive[0, :, 0]
classes, log_probabilities = np.array([[0, 2, 1, 1], [2, 0, 0, 1]]), np.log(softmax(x, 1))
losses = -np.take_along_axis(log_probabilities, classes[:, None], 1)[:, 0]
by_group = standardized(x.swapaxes(1, 2).reshape(2, 2, 6), 2).reshape(2, 4, 3)

NORMS = [
    case("Softmax", [x], softmax(x, 1), axis=1),
    case("Softmax", [x], softmax(x, (1, 2)), 11),
    case("LogSoftmax", [x], np.log(softmax(x))),
    case("Hardmax", [[[1.0, 3, 3]]], [[0.0, 1, 0]]),
    case("LayerNormalization", [x, vector, vector], standardized(x, 2) * vector + vector),
    case(
        "LayerNormalization",
        [x, vector],
        (
            standardized(x, (1, 2)) * vector,
            x.mean((1, 2), keepdims=True),
            (x.var((1, 2), keepdims=True) + 1e-5) ** -0.5,
        ),
        axis=1,
    ),
    case("RMSNormalization", [x, vector], x / np.sqrt((x * x).mean(2, keepdims=True) + 1) * vector, epsilon=1.0),
    case(
        "BatchNormalization",
        [x, gains, shifts, means, variances],
        ((x.mT - means) / np.sqrt(variances + 1e-5) * gains + shifts).mT,
    ),
    case(
        "BatchNormalization",
        [x, gains, shifts, means, variances],
        (
            (standardized(x, (0, 2)).mT * gains + shifts).mT,
            0.9 * means + x.mean((0, 2)) / 10,
            0.9 * variances + x.var((0, 2)) / 10,
        ),
        training_mode=1,
    ),
    case("GroupNormalization", [x.mT, vector, vector], (by_group + 1) * vector[:, None], num_groups=2),
    case("GroupNormalization", [x.mT, [2.0, 3], [2.0, 3]], (by_group + 1) * [[2], [2], [3], [3]], 18, num_groups=2),
    case("LRN", [x], x / (1 + x**2 + np.pad(x[:, 1:], [(0, 0), (0, 1), (0, 0)]) ** 2) ** 0.75, size=2, alpha=2.0),
    case("LpNormalization", [[[3.0, -1], [0, 0]]], [[0.75, -0.25], [0, 0]], p=1),
    case("MeanVarianceNormalization", [x], standardized(x, (0, 2)), axes=[0, 2]),
    case("NegativeLogLikelihoodLoss", [log_probabilities, classes], losses[classes != 1].mean(), ignore_index=1),
    case(
        "SoftmaxCrossEntropyLoss",
        [x, classes, variances],
        (losses * variances[classes], log_probabilities),
        reduction="none",
    ),
]

images, weight, bias = noise(2, 2, 6, 6), noise(4, 2, 3, 3) / 4, vector[:, None, None]
full = conv_transpose(images, weight.swapaxes(0, 1), 2)
TAPS, PADS, STRIDES = {"kernel_shape": [3, 3]}, {"pads": [1, 0, 2, 1]}, {"strides": [2, 2]}
peaks = np.float32([[[[1, 9, 2], [9, 3, 4]]]])

SLIDING = [
    case("Conv", [images, weight, vector], conv(images, weight, [1] * 4) + bias, pads=[1] * 4),
    case("Conv", [images, weight], conv(images, weight, [0, 0, 1, 1], 2), auto_pad="SAME_UPPER", **STRIDES),
    case("Conv", [images, weight], conv(images, weight, [1, 1, 0, 0], 2), auto_pad="SAME_LOWER", **STRIDES),
    case(
        "Conv",
        [images, weight[:, :1]],
        conv(images, weight[:, :1], [1, 0, 2, 1], 1, 2),
        group=2,
        dilations=[2, 2],
        **PADS,
    ),
    case(
        "ConvTranspose",
        [images, weight.swapaxes(0, 1)],
        full[..., 1:, 1:],
        pads=[1] * 4,
        output_padding=[1, 1],
        **STRIDES,
    ),
    case(
        "ConvTranspose",
        [images, weight.swapaxes(0, 1), vector],
        full[..., :-1, :-1] + bias,
        auto_pad="SAME_UPPER",
        **STRIDES,
    ),
    case("ConvTranspose", [images, weight.swapaxes(0, 1)], full[..., 2:-1, 1:-1], output_shape=[10, 11], **STRIDES),
    case(
        "MaxPool", [images], windows(images, 3, [0, 0, 1, 1], 2, 1, -np.inf).max((4, 5)), ceil_mode=1, **TAPS, **STRIDES
    ),
    case(
        "MaxPool", [np.int8(images)], windows(np.int8(images), 3, [1, 0, 2, 1], 1, 1, -128).max((4, 5)), **TAPS, **PADS
    ),
    case("MaxPool", [peaks], ([[[[9.0, 9]]]], [[[[1, 1]]]]), kernel_shape=[2, 2]),
    case("MaxPool", [peaks], ([[[[9.0, 9]]]], [[[[2, 2]]]]), kernel_shape=[2, 2], storage_order=1),
    case("AveragePool", [images], windows(images, 3, [1] * 4).mean((4, 5)), pads=[1] * 4, count_include_pad=1, **TAPS),
    case("AveragePool", [images], np.nanmean(windows(images, 3, [1, 0, 2, 1], 1, 1, np.nan), (4, 5)), **TAPS, **PADS),
    case(
        "AveragePool",
        [images],
        windows(images, 3, [1, 0, 2, 1], 1, 2).mean((4, 5)),
        dilations=[2, 2],
        count_include_pad=1,
        **TAPS,
        **PADS,
    ),
    case("LpPool", [images], np.linalg.norm(windows(images, 3, [1, 0, 2, 1]), axis=(4, 5)), **TAPS, **PADS),
    case("MaxRoiPool", [peaks, [[0.0, 4, 0, 6, 2]]], [[[[4.0, 0]]]], pooled_shape=[1, 2], spatial_scale=0.5),
]

query, key, value, addends = noise(2, 4, 2, 4), noise(2, 2, 5, 4), noise(2, 2, 5, 6), noise(2, 5)
scores = query @ key.repeat(2, 1).mT / 2
angles = noise(5, 1)
turned = (query[..., 0] + 1j * query[..., 1]) * np.exp(1j * angles[[4, 2], 0])


def attended(logits, is_visible=True):
    return softmax(np.where(is_visible, logits, -np.inf)) @ value.repeat(2, 1)


def merged(heads):
    return heads.swapaxes(1, 2).reshape(2, heads.shape[2], -1)


def with_past(past):
    inputs = [query, key[:, :, past:], value[:, :, past:], addends, key[:, :, :past], value[:, :, :past]]
    return case("Attention", inputs, (attended(scores + addends, np.tri(2, 5, past)), key, value), is_causal=1)


ATTENTION = [
    case(
        "Attention",
        [*map(merged, (query, key, value))],
        merged(attended(scores * 2)),
        q_num_heads=4,
        kv_num_heads=2,
        scale=1.0,
    ),
    with_past(3),
    with_past(1),
    case(
        "Attention",
        [query, key, value, np.ones((2, 4), bool), None, None, [5, 2]],
        attended(scores, np.arange(5) < [[[[4]]], [[[2]]]]),
    ),
    case(
        "Attention",
        [query, key, value],
        (attended(np.tanh(scores), np.tri(2, 5)), key, value, scores),
        softcap=1.0,
        is_causal=1,
    ),
    case(
        "RotaryEmbedding",
        [query, np.cos(angles), np.sin(angles), [[4, 2]] * 2],
        np.concatenate([parts(turned), query[..., 2:]], 3),
        rotary_embedding_dim=2,
    ),
]

a, b, b_zeros = integers(np.uint8, 2, 5, 300), integers(np.int8, 300, 70), integers(np.int8, 70)
pixels, filters, filter_zeros = integers(np.uint8, 2, 4, 5, 5), integers(np.int8, 4, 2, 3, 3), integers(np.int8, 4)
product = (np.int32(a) - 200) @ (np.int32(b) - b_zeros)
sums = conv(np.int32(pixels) - 7, np.int32(filters) - filter_zeros[:, None, None, None], [1, 0, 2, 1])
scales = np.float32([1, 2, 4, 8]) / 1024

QUANTIZATION = [
    case("QuantizeLinear", [[1.0, 3, 5, -9, 999], 2.0, np.uint8(1)], np.uint8([1, 3, 3, 0, 255])),
    case("QuantizeLinear", [x, scales], saturated(np.rint(x / scales), np.int8), axis=-1, output_dtype=3),
    case("DequantizeLinear", [np.uint8([[0, 1, 255]]), [[1.0, 2]], np.uint8([[1, 5]])], [[-1.0, 0, 500]], block_size=2),
    case("DynamicQuantizeLinear", [[-10.0, 0, 3, 500]], (np.uint8([0, 5, 7, 255]), 2.0, np.uint8(5))),
    case("DynamicQuantizeLinear", [[0.0]], (np.uint8([0]), 1.0, np.uint8(0))),
    case("MatMulInteger", [a, b, np.uint8(200), b_zeros], product),
    case("MatMulInteger", [a[0], b[:, 0], a[1, :, 0], np.int8(0)], (np.int32(a[0]) - a[1, :, :1]) @ b[:, 0]),
    case(
        "QLinearMatMul",
        [a, 0.5, np.uint8(200), b, 0.25, b_zeros, 1024.0, np.int8(3)],
        saturated(np.rint(product / 8192) + 3, np.int8),
    ),
    case("ConvInteger", [pixels, filters, np.uint8(7), filter_zeros], sums, group=2, **PADS),
    case(
        "ConvInteger",
        [pixels, filters[:, :1], np.uint8(7)],
        conv(np.int32(pixels) - 7, np.int32(filters[:, :1]), [1, 0, 2, 1]),
        group=4,
        **PADS,
    ),
    case(
        "QLinearConv",
        [pixels, 0.5, np.uint8(7), filters, scales, filter_zeros, 1.0, np.uint8(99), whole[:4] * 999],
        saturated(np.rint((sums + whole[:4, None, None] * 999) * scales[:, None, None] / 2) + 99, np.uint8),
        group=2,
        **PADS,
    ),
]

signal, turns = noise(2, 9), np.arange(8) * np.pi / 4

SIGNALS = [
    case("DFT", [x[..., None]], parts(np.fft.fft(x, axis=1)), 17),
    case("DFT", [x[..., None], 6], parts(np.fft.rfft(x, 6)), onesided=1),
    case("DFT", [x[..., :2], None, 0], parts(np.fft.ifft(x[..., 0] + 1j * x[..., 1], axis=0)), inverse=1),
    case("DFT", [parts(np.fft.rfft(x))], x[..., None], inverse=1, onesided=1),
    case(
        "STFT", [signal[..., None], 2, vector], parts(np.fft.rfft(sliding_window_view(signal, 4, 1)[:, ::2] * vector))
    ),
    case("HannWindow", [8], np.hanning(8), periodic=0),
    case("HammingWindow", [8], (25 - 21 * np.cos(turns)) / 46),
    case("BlackmanWindow", [8], np.blackman(9)[:8]),
    # The edges are the bins 0, 0, 2 and 4.
    case("MelWeightMatrix", [2, 15, 8000, 0.0, 4000.0], [[1, 0], [0.5, 0.5], [0, 1], [0, 0.5]] + [[0, 0]] * 4),
    case("Dropout", [x, 0.5], (x, np.ones(x.shape, bool)), seed=1),
]

CASES = ELEMENTWISE + SHAPES + INDEXING + REDUCTIONS + NORMS + SLIDING + ATTENTION + QUANTIZATION + SIGNALS
