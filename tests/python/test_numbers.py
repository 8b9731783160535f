"""Calls that could give a wrong number silently, and have to give the right one or an error."""

import operator

import numpy as np
import pytest
from peak_memory import measured

import tenuto as tn
from tenuto import nn

ROWS = [[1.0, 3.0], [7.0, 5.0]]


@pytest.mark.parametrize("name", ["var", "std", "nanvar", "nanstd"])
def test_a_spread_in_pytorchs_spelling_names_its_correction(name):
    spread = getattr(tn.tensor([[0.0, 2.0, 4.0]]), name)
    for keywords in ({"dim": 1}, {"dim": None}, {"keepdim": True}):
        with pytest.raises(tn.ArgumentError, match="correction"):
            spread(**keywords)
    with pytest.raises(tn.DTypeError):
        spread(False)
    assert spread(dim=1, correction=1).item() == spread(dim=1, unbiased=True).item() == (4 if "var" in name else 2)
    assert spread(axis=1).item() == spread(unbiased=False).item() == spread(correction=0).item()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.max(dim=1)[0],
        lambda x: tn.min(x, dim=1, keepdim=True)[1],
        lambda x: x.max(1, keepdim=True)[0],
        lambda x: list(x.sort(dim=1)),
        lambda x: list(x.sort(descending=True)),
        lambda x: x.median(dim=1),
        lambda x: x.sum(dim=()),
    ],
)
def test_pytorchs_other_meanings_are_refused(call):
    with pytest.raises(tn.ArgumentError, match="axis="):
        call(tn.tensor(ROWS))


def test_pytorchs_own_names_bring_its_defaults():
    x = tn.tensor(ROWS)
    assert x.max(dim=1).tolist() == [3, 7]
    assert x.max(axis=1)[0].item() == x.amax(dim=1)[0].item() == x.max(1)[0].item() == 3
    assert x.take_along_dim([[2], [0]]).tolist() == [7, 1]
    assert x.take_along_dim([[1], [0]], 1).tolist() == [[3], [7]]
    assert tn.zeros(2, 3, 4).diagonal(dim2=2).shape == (3, 2)
    with pytest.raises(TypeError):
        tn.diff(x, 1)


@pytest.mark.parametrize(
    "name",
    ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor", "lshift", "rshift"],
)
def test_an_array_changes_in_place_and_otherwise_gives_a_tensor(name):
    dtype = "f8" if name == "truediv" else "i8"
    array, other = np.array([[6, 5], [4, 3]], dtype), np.array([[1, 2], [2, 1]], dtype)
    expected = getattr(operator, f"__{name}__")(array, other).tolist()
    result = getattr(operator, f"__{name}__")(array, tn.tensor(other))
    assert (type(result), result.tolist()) == (tn.Tensor, expected)
    assert getattr(operator, f"i{name}")(array, tn.tensor(other)) is array
    assert array.tolist() == expected


def test_numpy_on_the_left_keeps_gradients_and_dtypes():
    w, array = tn.ones(2, requires_grad=True), np.ones(2, "f4")
    assert (array * w).requires_grad
    assert (np.float64(2) * w).dtype == tn.float32
    assert (array < 2 * w).tolist() == [True, True]
    assert (np.float64(0.1) == tn.tensor(0.1)).item()
    assert type(np.exp(w.detach())) is type(np.maximum(array, w.detach())) is np.ndarray
    assert np.add.reduce(w.detach()) == 2
    with pytest.raises(tn.Error, match="gradient"):
        array += w


@pytest.mark.parametrize("key", [0, slice(1), ..., [0], np.array([True, False])], ids=str)
@pytest.mark.parametrize("value", [21.5, [21.5], np.float32(21.5), np.array([21.5]), tn.tensor(21.5), 1j], ids=repr)
def test_an_assignment_cuts_nothing_off(key, value):
    x = tn.tensor([20, 23])
    with pytest.raises(tn.DTypeError, match="cannot hold"):
        x[key] = value
    assert x.tolist() == [20, 23]


def test_fills_are_assignments_and_only_a_copy_of_a_tensor_casts():
    x = tn.tensor([20, 23])
    for write in (lambda: x.fill_(0.5), lambda: x.fill_(tn.tensor(0.5)), lambda: x.copy_([0.5]), lambda: x.clip_(20.5)):
        with pytest.raises(tn.DTypeError, match="fraction"):
            write()
    x[:] = [2**62 + 1, 2.0]
    assert x.tolist() == [2**62 + 1, 2]
    assert x.copy_(tn.tensor([1.5, 2.5])).tolist() == [1, 2]


def test_a_graph_refuses_an_assignment_that_it_cannot_check():
    def put(x, value):
        x[0] = value

    with pytest.raises(tn.GraphError, match="astype"):
        tn.compile(put)(tn.tensor([20, 23]), 21.5)


def test_a_write_to_the_parts_of_complex_numbers_is_not_lost():
    z = tn.tensor([1 + 2j])
    for part in (z.real, z.imag):
        with pytest.raises(tn.ReadOnlyError):
            part[0] = 5
    assert tn.compile(lambda z: z.real * z.imag)(z).tolist() == [2]


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([True, 2], "int64"),
        ([1, np.uint64(2**63)], "uint64"),
        ([-1, 2**63, 0.5], "float32"),
        ([np.int8(1), np.uint8(1)], "int16"),
        ([np.int8(1), 300], "int64"),
        ([tn.tensor(1, "float16"), 1e5], "float32"),
        ([np.float64(0.1), 2], "float64"),
        ([1j, tn.tensor(0.1, "float64")], "complex128"),
        ([np.zeros(0, "i2")], "int16"),
        ([], "float32"),
    ],
)
def test_a_list_gets_a_dtype_that_narrows_nothing(data, dtype):
    assert tn.tensor(data).dtype.name == dtype


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint32", "float16", "bfloat16", "float32"])
def test_the_top_few_need_little_memory(dtype):
    code = f"""
        import tenuto as tn
        x = tn.ones(1 << 23, dtype="{dtype}")
        before = peak()
        x.topk(5)
        print((peak() - before) / x.nbytes)
    """
    assert measured(code)[0] < 0.5


@pytest.mark.parametrize(("name", "layer"), [("softmax", nn.Softmax), ("log_softmax", nn.LogSoftmax)])
def test_softmax_without_a_dim_is_pytorchs_or_refused(name, layer):
    x = tn.tensor(ROWS)
    for call in (getattr(nn.functional, name), layer()):
        assert call(x).tolist() == getattr(x, name)(1).tolist()
        for deeper, theirs in [(x[None], 0), (x[None, None], 1)]:
            with pytest.raises(ValueError, match=f"^{name}: .* need a dim: -1 for the last, or {theirs} as in PyTorch"):
                call(deeper)
    assert layer(-1)(x[None]).tolist() == getattr(x[None], name)().tolist()


@pytest.mark.parametrize("way", [lambda function: function, tn.compile])
@pytest.mark.parametrize(("low", "span"), [(0, 3 * 2**61), (-(2**63), 3 * 2**62), (-5, 2**64 // 5 * 2), (7, 2**32 + 1)])
def test_randint_is_even_over_a_wide_range(way, low, span):
    tn.manual_seed(1)
    offsets = [each - low for each in way(lambda: tn.randint((12000,), low, low + span))().tolist()]
    for classes in ([6 * each // span for each in offsets], [each % 6 for each in offsets]):
        assert np.bincount(classes).tolist() == pytest.approx([2000] * 6, rel=0.08)


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        (10, [8, 9]),
        (2**32 - 1, [3371308333, 1275579624]),
        (2**32, [3842641596, 3054873127]),
        (2**62, [2587325067873095356, 1581364630244403751]),
    ],
)
def test_randint_keeps_the_first_releases_numbers_where_they_were_even(span, expected):
    tn.manual_seed(1)
    assert tn.randint((2,), 0, span).tolist() == expected


@pytest.mark.parametrize("loss", [tn.mse_loss, tn.l1_loss, tn.huber_loss, tn.smooth_l1_loss])
def test_a_column_of_predictions_is_not_compared_with_every_target(loss):
    with pytest.raises(tn.ShapeError, match=r"would broadcast to \[3, 3\]"):
        loss(tn.ones(3, 1), tn.ones(3))
    assert loss(tn.ones(3, 1), tn.ones(3), reduction="none").shape == (3, 3)
    assert loss(tn.ones(2, 3), tn.ones(3)).item() == 0


@pytest.mark.parametrize("extreme", [tn.max, tn.min, tn.Tensor.max, tn.Tensor.min])
def test_a_second_tensor_is_not_taken_for_the_axis_of_an_extreme(extreme):
    with pytest.raises(tn.ArgumentError, match=r"m(ax|in)imum"):
        extreme(tn.tensor([-1, 2]), tn.tensor(0))
