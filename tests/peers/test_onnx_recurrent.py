"""ONNX's recurrent operators agree with ONNX Runtime, whatever their attributes."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import tenuto as tn

STEPS, BATCH, INPUTS, HIDDEN = 5, 3, 4, 6
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def inputs_of(kind, ways, has_all):
    rows, state = GATES[kind] * HIDDEN, (ways, BATCH, HIDDEN)
    shapes = {"X": (STEPS, BATCH, INPUTS), "W": (ways, rows, INPUTS), "R": (ways, rows, HIDDEN), "B": (ways, 2 * rows)}
    shapes |= {"lengths": (), "h": state} | ({"c": state, "P": (ways, 3 * HIDDEN)} if kind == "LSTM" else {})
    draw = np.random.default_rng(0)
    values = {name: draw.normal(0, 0.5, shape).astype("f") for name, shape in shapes.items()}
    return values | {"lengths": np.array([5, 0, 3], "i")} if has_all else dict(list(values.items())[:3])


def saved(path, kind, inputs, **attributes):
    """W and R are the model's own. Returns the other inputs."""
    outputs = ["Y", "Y_h", "Y_c"][: 2 + (kind == "LSTM")]
    given = {name: value for name, value in inputs.items() if name not in "WR"}
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, outputs, hidden_size=HIDDEN, **attributes)],
        "recurrent",
        [helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in given.items()],
        [helper.make_tensor_value_info(name, 1, None) for name in outputs],
        [numpy_helper.from_array(inputs[name], name) for name in "WR"],
    )
    path.write_bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8).SerializeToString()
    )
    return given


VARIANTS = [
    *((kind, {"direction": way}) for kind in GATES for way in ("forward", "reverse", "bidirectional")),
    *((kind, {"clip": 0.4}) for kind in GATES),
    ("LSTM", {"input_forget": 1}),
    (
        "LSTM",
        {
            "activations": ["HardSigmoid", "Softsign", "ScaledTanh"],
            "activation_alpha": [0.3, 2.0],
            "activation_beta": [0.4, 0.7],
        },
    ),
    ("GRU", {"linear_before_reset": 1, "direction": "bidirectional"}),
    (
        "GRU",
        {
            "direction": "bidirectional",
            "activations": ["Sigmoid", "Elu", "Sigmoid", "LeakyRelu"],
            "activation_alpha": [0.5, 0.2],
        },
    ),
    ("RNN", {"direction": "bidirectional", "activations": ["Relu", "Softplus"]}),
    ("RNN", {"activations": ["Affine"], "activation_alpha": [0.5], "activation_beta": [0.2]}),
    ("RNN", {"activations": ["ThresholdedRelu"], "activation_alpha": [0.3]}),
]


@pytest.mark.parametrize(("kind", "attributes"), VARIANTS, ids=str)
@pytest.mark.parametrize("has_all", [False, True])
def test_an_operator(kind, attributes, has_all, tmp_path):
    path, inputs = (
        tmp_path / "model.onnx",
        inputs_of(kind, 1 + (attributes.get("direction") == "bidirectional"), has_all),
    )
    given = saved(path, kind, inputs, **attributes)
    expected = onnxruntime.InferenceSession(path).run(None, given)
    # ONNX Runtime has no layout 1, so that is compared with the same results.
    for layout in (0, 1):
        swapped = {name: each.swapaxes(0, 1) if layout and name in "Xhc" else each for name, each in inputs.items()}
        given = saved(path, kind, swapped, layout=layout, **attributes)
        model = tn.Model.load(path)
        results = list(model.run({name: tn.tensor(each) for name, each in given.items()}).values())
        for found, right in zip(results, expected, strict=True):
            np.testing.assert_allclose(
                found.detach(), np.moveaxis(right, -2, 0) if layout else right, atol=2e-5, strict=True
            )


def test_a_model_can_be_trained(tmp_path):
    given = saved(tmp_path / "model.onnx", "LSTM", inputs_of("LSTM", 1, False))
    model = tn.Model.load(tmp_path / "model.onnx").requires_grad_()
    optimizer, losses = tn.optim.Adam(model.parameters(), lr=0.1), []
    for _ in range(20):
        optimizer.zero_grad()
        losses.append(model(tn.tensor(given["X"]))[0].square().mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.2 * losses[0]


def test_what_is_not_supported_is_refused(tmp_path):
    path, inputs = tmp_path / "model.onnx", inputs_of("GRU", 1, True)
    saved(path, "GRU", inputs, activations=["Sigmoid", "Swish"], layout=2)
    with pytest.raises(tn.Error, match=r"(?s)layout 2.*Swish"):
        tn.Model.load(path)
    for wrong, message in (({"lengths": np.array([6, 1, 1], "i")}, "length 6"), ({"B": inputs["B"][:, 1:]}, "B is")):
        given = saved(path, "GRU", inputs | wrong, linear_before_reset=1)
        with pytest.raises(tn.Error, match=message):
            tn.Model.load(path).run({name: tn.tensor(each) for name, each in given.items()})
