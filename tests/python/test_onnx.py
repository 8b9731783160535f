"""Running and training ONNX models. test_onnx_files.py has reading and saving them."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenuto as tn
from tenuto import nn
from tests.support import onnx_models as files
from tests.support.onnx_models import FLOAT, graph, model, node, noise, port


@pytest.fixture
def load(tmp_path):
    def loaded(data, **options):
        (tmp_path / "model.onnx").write_bytes(data)
        return tn.Model.load(tmp_path, **options)

    return loaded


def steps(loaded, *inputs):
    compiled = tn.compile(lambda *given: loaded(*given))
    with tn.no_grad():
        compiled(*map(tn.asarray, inputs))
    return str(compiled.graph())


def assert_close(ours, wanted, tolerance=2e-5):
    wanted = wanted.detach().to_numpy() if isinstance(wanted, tn.Tensor) else wanted
    np.testing.assert_allclose(ours.detach().to_numpy(), wanted, tolerance, tolerance)


def block_by_hand(x, mask, gain, shift, w, b):
    d = x - x.mean(axis=-1, keepdims=True)
    n = d / tn.sqrt((d * d).mean(axis=-1, keepdims=True) + 1e-5) * gain + shift
    a = ((n @ w + b) @ n.mT / math.sqrt(32) + mask).softmax(axis=-1) @ x
    return a * (tn.erf(a / math.sqrt(2)) + 1) / 2


def block_inputs(tokens=5):
    return tn.asarray(noise(2, tokens, 32)), tn.asarray(noise(2, 1, tokens))


# ---- Inputs and outputs ----


def test_it_describes_its_ports_and_names_an_input_that_does_not_fit(load):
    block = load(files.block()[0])
    assert block.inputs == (("x", tn.float32, ("batch", "tokens", 32)), ("mask", tn.float32, None))
    assert block.outputs == (("y", None, None),)
    x, mask = block_inputs()
    assert_close(block(x, mask=mask), block.run({"mask": mask.to_numpy(), "x": x})["y"], 0)
    for inputs, error, cause in [
        ({"x": x}, tn.ArgumentError, 'the input "mask" is missing'),
        ({"x": x, "mask": mask, "w": x}, tn.ArgumentError, 'no input "w"; it has "x", "mask"'),
        ({"x": x[0], "mask": mask}, tn.ShapeError, r'"x" has to be \[batch, tokens, 32\], not \[5, 32\]'),
        ({"x": x, "mask": mask > 0}, tn.DTypeError, '"mask" has to be float32, not bool'),
        ({"x": x, "mask": tn.ones(4)}, tn.ShapeError, 'Add "masked": .*4'),
    ]:
        with pytest.raises(error, match=cause):
            block.run(inputs)
    with pytest.raises(tn.ArgumentError, match="has 2 inputs, not 3"):
        block(x, mask, x)
    assert block(x, 0).shape == (2, 5, 32)


def test_the_outputs_are_the_callers_to_write_to(load):
    nodes = ["s = Shape x", "a = Identity x", "b = Identity w", "c = Neg x", "d = Identity c", "t = Transpose x"]
    loaded, x = load(model(graph(nodes, "x", "s a b c d k t", w=np.float32([1]), k=np.int64([2])))), tn.ones(1, 2)
    for _ in range(3):
        with tn.no_grad():
            for output, wanted in zip(
                loaded(x), [[1, 2], [[1, 1]], [1], [[-1, -1]], [[-1, -1]], [2], [[1], [1]]], strict=True
            ):
                assert output.tolist() == wanted
                output += 5


def test_a_position_out_of_range_names_its_node(load):
    with pytest.raises(IndexError, match='Gather "y"'):
        load(model(graph(["y = Gather w x"], w=noise(4, 2))))([1, 4])


# ---- Compiling ----


def test_spelled_out_layers_are_fused(load):
    data, weights = files.block()
    block, inputs = load(data), block_inputs()
    assert_close(block(*inputs), block_by_hand(*inputs, **{name: tn.asarray(each) for name, each in weights.items()}))
    text = steps(block, *inputs)
    assert all(name in text for name in ("attention(", "norm(", "{add}", "{gelu_erf}")), text
    assert "sqrt" not in text


def root_mean_square(axis):
    return [
        "s = Mul x x",
        node("m = ReduceMean s", axes=[axis]),
        "p = Add epsilon m",
        "r = Sqrt p",
        "i = Reciprocal r",
        "n = Mul x i",
    ]


@pytest.mark.parametrize(
    ("axis", "gain", "outputs", "is_fused"),
    [
        (-1, noise(4), "y", True),
        (1, noise(4), "y", True),
        (0, noise(4), "y", False),
        (-1, noise(4, 1), "y", False),
        (-1, noise(4), "y r", False),
    ],
)
def test_a_norm_is_fused_only_where_that_means_the_same(load, axis, gain, outputs, is_fused):
    loaded, x = (
        load(model(graph([*root_mean_square(axis), "y = Mul w n"], "x", outputs, epsilon=0.5, w=gain))),
        noise(4, 4),
    )
    assert_close(loaded.run({"x": x})["y"], gain * x / np.sqrt((x * x).mean(axis, keepdims=True) + 0.5))
    assert ("sqrt" not in steps(loaded, x)) == is_fused


@pytest.mark.parametrize("cubic", [0.044715, 0.045])
def test_gelus_approximation_is_fused_only_with_its_own_constants(load, cubic):
    nodes = [
        "h = Mul x half",
        "p = Pow x three",
        "c = Mul p cubic",
        "s = Add x c",
        "z = Mul s root",
        "t = Tanh z",
        "g = Add t one",
    ]
    root, x = math.sqrt(2 / math.pi), noise(9)
    loaded = load(model(graph([*nodes, "y = Mul h g"], half=0.5, three=3.0, cubic=cubic, root=root, one=1.0)))
    assert_close(loaded(x), x / 2 * (1 + np.tanh(root * (x + cubic * x**3))))
    assert ("gelu_tanh" in steps(loaded, x)) == (cubic == 0.044715)


@pytest.mark.parametrize("filler", [float(np.finfo(np.float32).min), -math.inf, -1.0])
def test_attention_with_a_row_that_is_all_masked(load, filler):
    nodes = [
        "scaled = Mul q scale",
        "s = MatMul scaled k",
        "m = Where keep s filler",
        "p = Softmax m",
        "nan = IsNaN p",
        "r = Where nan zero p",
    ]
    loaded = load(model(graph([*nodes, "y = MatMul r v"], "q k v keep", scale=0.5, filler=filler, zero=0.0)))
    q, k, v, keep = noise(2, 3, 8), noise(2, 8, 4), noise(2, 4, 8), np.tri(3, 4, -1, dtype=bool)
    weights = tn.asarray(np.where(keep, q / 2 @ k, np.float32(filler))).softmax(axis=-1).to_numpy()
    assert_close(loaded(q, k, v, keep), np.nan_to_num(weights) @ v)
    assert ("attention" in steps(loaded, q, k, v, keep)) == (filler != -1)


def test_the_phase_of_silence_is_zero(load):
    nodes = [
        "q = Div b a",
        "t = Atan q",
        "up = Add t pi",
        "down = Sub t pi",
        "above = Greater b zero",
        "left = Less a zero",
    ]
    loaded = load(
        model(graph([*nodes, "turned = Where above up down", "y = Where left turned t"], "b a", pi=math.pi, zero=0.0))
    )
    angles = loaded([0.0, 0, 0, 1, 1, -1, -1], [0.0, 1, -1, 0, -1, -1, 1])
    assert_close(angles, np.pi * np.float32([0, 0, -1, 0.5, 0.75, -0.75, -0.25]))


def test_what_depends_on_values_runs_between_compiled_parts(load):
    nodes = ["s = Shape x", "p = Relu x", "i = NonZero p", "n = Size i", "r = Range zero n one", "flat = Reshape p to"]
    loaded = load(model(graph([*nodes, "y = Neg flat", "z = Add s n"], "x to", "r y z", zero=0, one=1)))
    for x, to in [([1.0, -1], [2, 1]), ([1.0, 2], [1, 2]), ([1.0, -1, -1], [3]), ([1.0, -1], [2, 1])]:
        count, (r, y, z) = sum(each > 0 for each in x), loaded(x, to)
        assert (r.tolist(), z.tolist()) == (list(range(count)), [len(x) + count])
        assert y.tolist() == (-np.maximum(x, 0)).reshape(to).tolist()
    with pytest.raises(tn.GraphError, match="NonZero"):
        steps(loaded, [1.0], [1])


def test_many_threads_and_more_lengths_than_are_kept(load):
    data, weights = files.block()
    block, weights = load(data), {name: tn.asarray(each) for name, each in weights.items()}

    def check(tokens):
        assert_close(block(*block_inputs(tokens)), block_by_hand(*block_inputs(tokens), **weights))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [*range(1, 40), *[3, 4] * 10]))


# ---- Control flow ----


def test_branches_and_functions(load):
    loaded = load(files.branches())
    for x, y in [([3.0], [3]), ([[-4.0]], [[2]]), ([[4.0]], [[-4]]), ([-2.0], [2])] * 2:
        assert loaded(x).tolist() == y


def test_a_loop_stops_by_its_count_or_its_condition_and_has_a_gradient(load):
    loaded = load(files.counting_loop())
    for most, sums in [(2, [20, 40]), (9, [20, 40, 80, 160]), (0, [])]:
        y, stacked = loaded([4.0, 6], most)
        assert (y.sum().item(), stacked.tolist()) == ([10, *sums][-1], sums)
    for _ in range(2):
        assert tn.grad(loaded([4.0, 6], 3)[0].sum(), list(loaded.parameters()))[0].tolist() == [120]


def test_a_loop_that_starts_with_no_condition_stops_by_its_bodys(load):
    body = graph(["twice = Add state state", "more = Less twice limit"], "i go state", "more twice", limit=20.0)
    assert load(model(graph([node("y = Loop n _ x", body=body)], n=10)))(3.0).item() == 24


def test_a_setting_is_no_parameter_even_through_a_copy_or_a_cast(load):
    nodes = ["m = Identity mean", node("v = Cast variance", to=FLOAT), "y = BatchNormalization x gain shift m v"]
    one = np.ones(1, np.float32)
    loaded = load(model(graph(nodes, gain=one, shift=one, mean=one, variance=np.float16([4]))))
    assert [name for name, _ in loaded.named_parameters()] == ["gain", "shift"]
    assert_close(loaded([[5.0]]), [[3]])


def test_a_loop_that_never_ends_can_be_cancelled(load):
    def stop(task, done, total):
        raise TimeoutError(task)

    loaded = load(files.counting_loop())
    with pytest.raises(TimeoutError, match="loop"), tn.progress(stop):
        loaded([0.0], 2**62)


def test_a_scan(load):
    loaded, inputs = load(files.scan()), (tn.zeros(2), tn.asarray([[1.0, 2, 3], [0, 1, 0]]))
    for call in (loaded, tn.compile(loaded)):
        assert [each.tolist() for each in call(*inputs)] == [[6, 1], [[3, 5, 6], [0, 1, 1]]]


def test_sequences(load):
    assert load(files.sequences())([1.0, 2, 3]).tolist() == [2, 3, 1]
    with pytest.raises(tn.DTypeError, match="input 0 has to be a tensor"):
        load(model(graph(["s = SequenceConstruct x", "y = Neg s"])))([1.0])


# ---- As a module ----


@pytest.mark.parametrize(
    "wrap", [lambda block: block, tn.compile, lambda block: lambda *x: tn.utils.checkpoint.checkpoint(block, *x)]
)
def test_its_gradients_are_those_of_its_nodes(load, wrap):
    block, inputs, hooked = load(files.block()[0]), block_inputs(), []
    parameters, call = dict(block.named_parameters()), wrap(block)
    assert list(parameters) == ["gain", "shift", "w", "b"]
    wanted = tn.grad((block_by_hand(*inputs, **parameters) ** 2).sum(), list(parameters.values()))
    parameters["w"].register_hook(hooked.append)
    for _ in range(3):  # the first saves nothing
        block.zero_grad()
        (call(*inputs) ** 2).sum().backward()
        for parameter, gradient in zip(parameters.values(), wanted, strict=True):
            assert_close(parameter.grad, gradient, 1e-3)
    assert len(hooked) == 3


def test_a_weight_that_changes_before_the_backward_pass_is_noticed(load):
    block = load(files.block()[0])
    y = block(*block_inputs())
    block.load_state_dict({"b": tn.zeros(32)}, strict=False)
    with pytest.raises(tn.TapeError):
        y.sum().backward()


def test_it_is_frozen_moved_and_checkpointed_inside_another_module(load, tmp_path):
    one = np.float32([2])
    inner = load(
        model(
            graph(["a = Mul x train", "b = Mul a train.scale", "y = Add b c"], train=one, c=1.0, **{"train.scale": one})
        )
    )
    network, x = nn.Sequential(inner), tn.ones(1)
    assert list(network.state_dict()) == ["0.train", "0.train_scale#2"]
    assert inner(x).to_numpy() == 5
    nn.save_checkpoint(tmp_path / "checkpoint", network)
    network.to(tn.float64).train()
    optimizer = tn.optim.SGD(network.parameters(), lr=0.5)
    network(x).sum().backward()
    optimizer.step()
    assert (network(x).item(), network(x).dtype) == (2, tn.float64)
    nn.load_checkpoint(tmp_path / "checkpoint", network.to(tn.float32))
    assert network(x).item() == 5
    assert not network.requires_grad_(False)(x).requires_grad


@pytest.mark.parametrize(("weights", "parameters"), [("bfloat16", ["table", "w", "g", "odd"]), ("q8_0", ["odd"])])
def test_narrower_weights(load, weights, parameters):
    nodes = ["e = Gather table x", "h = MatMul e w", node("o = Gemm h g", transB=1), "y = MatMul o odd"]
    stored = {"table": noise(5, 32), "w": noise(32, 64) / 6, "g": noise(3, 64) / 8, "odd": noise(3, 2)}
    narrow = load(model(graph(nodes, "x", [port("y", FLOAT), port("e")], **stored)), weights=weights)
    y, rows = narrow([4, 0])
    assert y.dtype == rows.dtype == tn.float32
    assert_close(y, stored["table"][[4, 0]] @ stored["w"] @ stored["g"].T @ stored["odd"], 0.05)
    assert [name for name, _ in narrow.named_parameters()] == parameters
    assert dict([*narrow.named_parameters(), *narrow.named_buffers()])["w"].dtype.name == weights
    with pytest.raises(tn.DTypeError, match="int8"):
        load(model(graph(nodes, **stored)), weights="int8")
