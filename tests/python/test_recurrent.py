"""Recurrent and transformer layers, and the small operations beside them. tests/peers compares them with PyTorch."""

import copy
import os
import pickle

import numpy as np
import pytest

import tenuto as tn
from tenuto import nn
from tenuto.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

DEVICE = os.environ.get("TENUTO_TEST_DEVICE", "cpu")
KINDS = [nn.LSTM, nn.GRU, nn.RNN]


def close(found, expected, margin=1e-5):
    np.testing.assert_allclose(found.detach().cpu().double(), expected.detach().cpu().double(), rtol=0, atol=margin)


def results_of(layer, x, lengths=None, run=None, **options):
    """The output, the last states and all the gradients."""
    x = x.detach().requires_grad_()
    output, state = (run or layer)(x, None, lengths)
    results = [output, *(state if isinstance(state, tuple) else [state])]
    return [*results, *tn.grad(sum(each.sin().sum() for each in results), [x, *layer.parameters()], **options)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("batch", "hidden"), [(1, 3), (8, 70), (41, 330)])
def test_the_kernel_agrees_with_the_parts_for_any_threads(kind, batch, hidden):
    tn.manual_seed(0)
    layer, x = kind(3, hidden, bidirectional=True), tn.randn(4, batch, 3)
    lengths, threads = tn.randint(0, 5, (batch,)), tn.get_num_threads()
    by_parts = results_of(layer, x, lengths, create_graph=True)
    try:
        for count in (1, 3):
            tn.set_num_threads(count)
            for found, expected in zip(results_of(layer, x, lengths), by_parts, strict=True):
                close(found, expected, 1e-5 * max(expected.abs().max().item(), 1))
    finally:
        tn.set_num_threads(threads)


@pytest.mark.parametrize("kind", KINDS)
def test_a_sequence_in_a_padded_batch_is_as_it_is_alone(kind):
    layer, sequences = kind(2, 3, 2, bidirectional=True), [tn.randn(length, 2) for length in (2, 4)]
    output, *_, weight_grad = results_of(layer, pad_sequence(sequences, padding_value=tn.nan), [2, 4])
    alone = [results_of(layer, each) for each in sequences]
    close(output, pad_sequence([each[0] for each in alone]))
    close(weight_grad, alone[0][-1] + alone[1][-1])


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_on_the_device_eagerly_and_compiled(kind):
    layer, x, lengths = kind(2, 2, bidirectional=True), tn.randn(2, 2, 2), tn.tensor([2, 1])
    expected = results_of(layer, x, lengths)
    compiled = tn.compile(layer.to(DEVICE))
    compiled(x.to(DEVICE).requires_grad_(), None, tn.tensor([1, 2]))
    for run in (layer, compiled):
        for pair in zip(results_of(layer, x.to(DEVICE), lengths, run), expected, strict=True):
            close(*pair)
    with pytest.raises(tn.Error, match="length"):
        compiled(x.to(DEVICE).requires_grad_(), None, tn.tensor([1, 3]))[0].tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_autocast_gives_half_floats_and_keeps_the_state_wide(kind):
    layer, x = kind(4, 8, 2), tn.randn(30, 2, 4)
    with tn.autocast("cpu"):
        found = results_of(layer, x)
    assert (found[0].dtype, found[-1].dtype) == (tn.bfloat16, tn.float32)
    close(found[0], layer(x)[0], 0.03)


def test_dropout_lies_between_layers_and_only_in_training():
    x, one, two = tn.randn(3, 2, 4), nn.GRU(4, 4, dropout=1.0), nn.GRU(4, 4, 2, dropout=1.0)
    assert one(x)[0].tolist() == one.eval()(x)[0].tolist()
    assert two(x)[0].tolist() == two(x * 2)[0].tolist()
    assert two.eval()(x)[0].tolist() != two(x * 2)[0].tolist()


def test_a_layer_is_copied_and_pickled():
    layer, x = nn.LSTM(2, 3, bias=False, proj_size=2), tn.randn(4, 2)
    assert list(layer.state_dict()) == ["weight_ih_l0", "weight_hh_l0", "weight_hr_l0"]
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert twin(x)[0].tolist() == layer(x)[0].tolist()


X, STATE = tn.zeros(5, 2, 3), tn.zeros(2, 2, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lstm: lstm(X, lengths=[5, 6]), "lstm: sequence 1 has the length 6, which is not from 0 to .* 5 steps"),
        (lambda lstm: lstm(X, lengths=[-1, 2]), "sequence 0 has the length -1"),
        (lambda lstm: lstm(X, lengths=[1]), "not one for each of the 2 sequences"),
        (lambda lstm: lstm(X, lengths=[1.0, 2.0]), "not integers"),
        (lambda lstm: lstm(X[..., :2]), "3 features"),
        (lambda lstm: lstm(X[0, 0]), "2 or 3 axes"),
        (lambda lstm: lstm(X, (STATE, STATE[:1])), r"cx is .* and has to be \[2, 2, 4\]"),
        (lambda lstm: lstm(X, STATE), r"a pair \(h, c\)"),
        (lambda lstm: tn.lstm(X, lstm.weights, num_layers=3), "8 weights do not suit 3 layers"),
        (lambda lstm: tn.lstm(X, lstm.weights[:4] * 2, num_layers=2), r"weight_ih_l1 is .* has to be \[16, 4\]"),
        (lambda lstm: tn.lstm(X, lstm.weights, num_layers=2, dropout=2), "dropout is 2"),
        (lambda lstm: tn.lstm_cell(X[0], *lstm.weights[:3]), "both bias_ih and bias_hh"),
        (lambda lstm: pack_padded_sequence(X, [6, 1]), "the length 6"),
        (lambda lstm: pad_packed_sequence(pack_padded_sequence(X, [3, 1]), total_length=2), "total_length is 2"),
        (lambda lstm: pad_sequence([X, STATE]), "pad_sequence: sequence 1"),
        (lambda lstm: nn.GRU(3, 4, 0), "num_layers is 0"),
        (lambda lstm: nn.LSTM(3, 4, proj_size=4), "proj_size"),
        (lambda lstm: nn.functional.cosine_similarity(X, STATE), "do not broadcast"),
        (lambda lstm: tn.transformer_encoder_layer(X, lstm.weights, 1), "8 weights, and have to be 6, or 12"),
    ],
)
def test_a_mistake_is_named_and_draws_nothing(call, message):
    lstm = nn.LSTM(3, 4, 2, dropout=0.5)
    before = tn.get_rng_state()
    with pytest.raises(tn.Error, match=message):
        call(lstm)
    assert np.array_equal(tn.get_rng_state(), before)


def test_no_steps_and_no_sequences():
    layer, state = nn.GRU(3, 4), tn.randn(1, 2, 4)
    output, last = layer(tn.zeros(0, 2, 3), state)
    assert (output.shape, last.tolist()) == ((0, 2, 4), state.tolist())
    assert [each.shape for each in layer(tn.zeros(5, 0, 3))] == [(5, 0, 4), (1, 0, 4)]


@pytest.mark.parametrize(
    "options", [{}, {"norm_first": True, "activation": "gelu", "batch_first": True, "bias": False}]
)
@pytest.mark.parametrize("is_mixed", [False, True])
def test_a_transformers_layers_are_the_operations(options, is_mixed):
    x, padding, later = tn.randn(3, 3, 4), tn.eye(3).flip(0).triu().bool(), tn.ones(3, 3).triu(1).bool()
    settings = {key: value for key, value in options.items() if key != "bias"} | {"dropout": 0.25}
    for kind, operation, sequences, masks in (
        (nn.TransformerEncoderLayer, tn.transformer_encoder_layer, [x], [later, padding]),
        (nn.TransformerDecoderLayer, tn.transformer_decoder_layer, [x, x.cos()], [None, later, padding, None, True]),
    ):
        layer = kind(4, 2, 6, 0.25, **options)
        with tn.autocast("cpu", enabled=is_mixed):
            tn.manual_seed(0)
            expected = layer(*sequences, *masks)
            tn.manual_seed(0)
            found = operation(*sequences, layer.parameters(), 2, *masks, **settings)
        assert found.dtype == expected.dtype == tn.float32
        close(found, expected)


def test_binary_cross_entropy_on_the_device():
    p, target = (tn.tensor(each, "float64", DEVICE, True) for each in ([0.25, 0.0, 1.0], [0.5, 1.0, 1.0]))
    losses = nn.BCELoss(tn.tensor([2.0, 1.0, 1.0], device=DEVICE), "none")(p, target)
    assert losses.tolist() == pytest.approx([-np.log(0.25 * 0.75), 100, 0])
    assert tn.grad(losses.sum(), p)[0].tolist() == pytest.approx([-8 / 3, -1e12, 0])
    for run in (nn.functional.binary_cross_entropy, tn.compile(lambda a, b: nn.functional.binary_cross_entropy(a, b))):
        for wrong in ((p - 0.1, target), (p * tn.nan, target), (p, target * 2), (p, -target)):
            with pytest.raises(tn.Error, match="probability"):
                run(*wrong).item()


def test_half_floats_have_a_direction_even_at_zero():
    x = tn.tensor([[0, 0], [3e4, 4e4]], "float16")
    close(nn.functional.normalize(x), tn.tensor([[0, 0], [0.6, 0.8]]), 1e-3)
    assert nn.CosineSimilarity()(x, -x).tolist() == [0, -1]
