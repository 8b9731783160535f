"""The names that programs for PyTorch use beside the standard's."""

import json
import pickle

import pytest

import tenuto as tn
from tenuto import nn


def test_size_is_a_number_that_can_be_called():
    x = tn.zeros(2, 3)
    assert (x.size, x.size(), x.size(0), x.size(dim=-1)) == (6, (2, 3), 2, 3)
    assert (json.dumps(x.size), type(pickle.loads(pickle.dumps(x.size))), (x + x.size).sum().item()) == ("6", int, 36)
    with pytest.raises(tn.ShapeError, match="no axis 2"):
        x.size(2)


def test_a_device_is_a_name_with_a_type():
    x, gpu = tn.zeros(1, device=tn.device("cpu")), tn.device("cuda", 1)
    assert (x.device, x.device.type, x.device.index, x.is_cuda) == ("cpu", "cpu", None, False)
    assert (gpu, gpu.type, gpu.index, pickle.loads(pickle.dumps(gpu)).type) == ("cuda:1", "cuda", 1, "cuda")
    assert b"Device" not in pickle.dumps(x)
    with pytest.raises(tn.DeviceError, match="mps"):
        tn.device("mps")


def test_data_can_be_written_to_but_not_replaced():
    weight = nn.Parameter(tn.ones(2))
    weight.data -= 3
    weight.data.mul_(2)
    assert (weight.tolist(), weight.requires_grad, weight.data.requires_grad) == ([-4, -4], True, False)
    for other in (tn.zeros(2), tn.zeros(2).data):
        with pytest.raises(ValueError, match=r"x\.data\.copy_"):
            weight.data = other


def test_parameter_is_a_class():
    assert [isinstance(each, nn.Parameter) for each in (nn.Linear(1, 1).weight, tn.ones(1), None)] == [
        True,
        False,
        False,
    ]


def test_new_tensors_follow_their_model():
    x = tn.ones(2, 3, dtype=tn.short)
    made = [x.new_zeros(2, 1), x.new_ones((1,)), x.new_full(size=(2,), fill_value=7), x.new_tensor([5])]
    assert [each.tolist() for each in made] == [[[0], [0]], [1], [7, 7], [5]]
    assert {each.dtype for each in (*made, x.new_empty(0), x.float().type_as(x))} == {tn.int16}
    assert x.new_zeros(1, dtype=tn.double).dtype is tn.float64


def test_t_and_narrow():
    x = tn.arange(6).view(2, 3)
    assert x.narrow(1, -2, 2).t().tolist() == [[1, 4], [2, 5]]
    for wrong in (lambda: x.narrow(1, 2, 2), lambda: x[None].t()):
        with pytest.raises(tn.ShapeError):
            wrong()


def test_built_in_names_are_not_shadowed_and_missing_ones_get_advice():
    assert {"int", "float", "device"}.isdisjoint(tn.__all__)
    with pytest.raises(AttributeError, match=r"linalg\.norm"):
        tn.norm  # noqa: B018
    with pytest.raises(ValueError, match="zeros"):
        tn.FloatTensor(2, 3)
