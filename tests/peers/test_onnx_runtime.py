"""ONNX models against ONNX Runtime: its own fused operators, and a published model."""

import numpy as np
import pytest

import tenuto as tn
from tests.support.onnx_models import FLOAT, TYPES, graph, model, node, noise, port

ort = pytest.importorskip("onnxruntime")

X, GAIN, SHIFT = noise(2, 3, 8), noise(8), noise(8)[::-1]
KEPT, LENGTHS, IDS = np.int32([[1, 1, 1], [1, 1, 0]]), np.int32([3, 1]), np.int32([[4, 0, 2], [1, 1, 3]])
PROJECTION = {"w": noise(8, 24) / 3, "b": noise(24)}
TABLES = {"words": noise(5, 8), "positions": noise(4, 8), "segments": noise(2, 8), "g": GAIN, "s": SHIFT}
CASES = [
    ("y = Gelu x", {}, {}),
    ("y = BiasGelu x b", {}, {"b": GAIN}),
    ("y = FastGelu x b", {}, {"b": GAIN}),
    ("y = QuickGelu x", {}, {}),
    ("y = FusedMatMul x x", {"transB": 1, "alpha": 0.5}, {}),
    ("y = SimplifiedLayerNormalization x g", {"epsilon": 0.1}, {"g": GAIN}),
    (
        "y _ _ sum = SkipLayerNormalization x r g s b",
        {"epsilon": 0.1},
        {"r": X[::-1], "g": GAIN, "s": SHIFT, "b": -GAIN},
    ),
    ("y = SkipSimplifiedLayerNormalization x r g b", {}, {"r": X[::-1], "g": GAIN, "b": SHIFT}),
    (
        "y n = EmbedLayerNormalization i t words positions segments g s m",
        {},
        {"i": IDS, "t": 1 - KEPT, "m": KEPT, **TABLES},
    ),
    ("y = Attention x w b", {"num_heads": 2, "unidirectional": 1}, PROJECTION),
    ("y = Attention x w b m", {"num_heads": 2, "qkv_hidden_sizes": [6, 6, 12]}, {**PROJECTION, "m": KEPT}),
    ("y = Attention x w b m _ a", {"num_heads": 2, "scale": 0.3}, {**PROJECTION, "m": LENGTHS, "a": noise(1, 2, 3, 3)}),
    ("y = MultiHeadAttention x k k b m", {"num_heads": 4}, {"k": X[::-1], "b": noise(24), "m": KEPT}),
]


@pytest.mark.parametrize(("text", "attributes", "stored"), CASES, ids=[case[0] for case in CASES])
def test_its_fused_operators(tmp_path, text, attributes, stored):
    domain = "" if "= Simplified" in text else "com.microsoft"
    outputs = [
        port(name, TYPES.index("int32") if name == "n" else FLOAT)
        for name in text.partition("=")[0].replace("_", "").split()
    ]
    path = tmp_path / "model.onnx"
    path.write_bytes(model(graph([node(text, domain, **attributes)], [port("x", FLOAT)], outputs, **stored)))
    for ours, theirs in zip(
        tn.Model.load(path).run({"x": X}).values(), ort.InferenceSession(path).run(None, {"x": X}), strict=True
    ):
        np.testing.assert_allclose(ours.to_numpy(), theirs, atol=2e-5, strict=True)


Q, SCALE, ZERO = np.uint8(noise(2, 3, 8) * 30 + 120), 0.03, np.uint8(110)
LSTM = {
    "w": np.int8(noise(2, 8, 16) * 30),
    "r": np.int8(noise(2, 4, 16) * 30),
    "s": np.float32([0.01, 0.02]),
    "z": np.int8([0, 0]),
}


@pytest.mark.parametrize(
    ("text", "attributes", "stored", "tolerance"),
    [
        ("y = QLinearAdd q s z r s z t z", {}, {"r": Q[0, 0], "t": 0.07}, 0),
        ("y = QLinearMul q s z r s z t z", {}, {"r": Q[0, 0], "t": 0.07}, 0),
        ("y = QLinearSigmoid q s z t z", {}, {"t": 0.007}, 0),
        ("y = QLinearGlobalAveragePool q s z t z", {"channels_last": 1}, {"t": 0.07}, 0),
        ("y = MatMulIntegerToFloat q w s t z z b", {}, {"w": Q[0].T, "t": noise(3), "b": noise(3)}, 1e-4),
        ("y = DynamicQuantizeMatMul x w s z b", {}, {"w": Q[0].T, "b": noise(3)}, 1e-5),
        (
            "y = DynamicQuantizeLSTM x w r _ _ _ _ _ s z s z",
            {"hidden_size": 4, "direction": "bidirectional"},
            LSTM,
            0.02,
        ),
    ],
)
def test_its_quantized_operators(tmp_path, text, attributes, stored, tolerance):
    path, output = tmp_path / "model.onnx", port("y", TYPES.index("uint8") if "QLinear" in text else FLOAT)
    stored = {"q": Q, "s": SCALE, "z": ZERO} | stored
    path.write_bytes(model(graph([node(text, "com.microsoft", **attributes)], [port("x", FLOAT)], [output], **stored)))
    (theirs,) = ort.InferenceSession(path).run(None, {"x": X})
    np.testing.assert_allclose(tn.Model.load(path)(X).to_numpy(), theirs, atol=tolerance, strict=True)


@pytest.mark.parametrize(("file", "least_cosine"), [("onnx/model.onnx", 0.999999), ("onnx/model_quantized.onnx", 0.99)])
def test_minilm(file, least_cosine):
    from tests.support.hub import folder_of

    folder, texts = (
        folder_of("Xenova/all-MiniLM-L6-v2", ["*.json", file]),
        ["The cat sleeps on the mat.", "Rates rose."],
    )
    ids, mask = (each.to_numpy()[:, :9] for each in tn.Tokenizer.load(folder).encode_batch(texts))
    (tokens,) = ort.InferenceSession(folder / file).run(
        None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    )
    sums = (tokens * mask[..., None]).sum(1)
    cosines = (tn.Embedder.load(folder / file).embed(texts).to_numpy() * sums).sum(1) / np.linalg.norm(sums, axis=1)
    assert cosines.min() > least_cosine
