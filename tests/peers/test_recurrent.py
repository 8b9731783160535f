"""Recurrent and transformer layers, and what goes with them, agree with PyTorch's in values and gradients."""

import numpy as np
import pytest
import torch
import torch.nn.utils.rnn

import tenuto as tn
import tenuto.nn.utils.rnn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def flat(value):
    return [each for part in value for each in flat(part)] if isinstance(value, tuple | list) else [value]


def compare(make, run, *shapes, dtype="float64", compiled=False):
    """`make` takes a library's nn, and `run` the library, the module and inputs of the shapes."""
    torch.manual_seed(0)
    theirs, own = make(torch.nn).to(getattr(torch, dtype)), make(tn.nn).to(dtype)
    assert [(k, v.shape) for k, v in own.named_parameters()] == [
        (k, tuple(v.shape)) for k, v in theirs.named_parameters()
    ]
    for parameter in theirs.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    own.load_state_dict({key: tn.tensor(value.numpy()) for key, value in theirs.state_dict().items()})
    outcomes = []
    for library, module in ((tn, own), (torch, theirs)):
        draw = np.random.default_rng(1).standard_normal
        inputs = [library.tensor(draw(shape).astype(dtype), requires_grad=True) for shape in shapes]

        def body(*given, library=library, module=module):
            return flat(run(library, module, *given))

        results = (tn.compile(body) if compiled and library is tn else body)(*inputs)
        sum((each * library.tensor(np.asarray(draw(tuple(each.shape)), dtype))).sum() for each in results).backward()
        with library.no_grad():
            unrecorded = body(*inputs)
        outcomes.append([*results, *unrecorded, *(each.grad for each in (*inputs, *module.parameters()))])
    for found, expected in zip(*outcomes, strict=True):
        margin = (1e-10 if dtype == "float64" else 3e-5) * max(expected.abs().max().item(), 1)
        np.testing.assert_allclose(found.detach(), expected.detach(), rtol=0, atol=margin, strict=True)


KINDS = [("LSTM", {}), ("LSTM", {"proj_size": 3}), ("GRU", {}), ("RNN", {}), ("RNN", {"nonlinearity": "relu"})]


def state_shapes(name, options, *leading, hidden):
    return [(*leading, options.get("proj_size", hidden))] + [(*leading, hidden)] * name.startswith("LSTM")


def as_state(parts):
    return parts if len(parts) == 2 else parts[0] if parts else None


@pytest.mark.parametrize(("name", "options"), KINDS, ids=str)
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize("form", ["plain", "states", "batch_first", "unbatched", "compiled"])
def test_a_network(name, options, bidirectional, form):
    more = {"bidirectional": bidirectional, "batch_first": form == "batch_first", "bias": form != "states"}
    batch = () if form == "unbatched" else (6,) if form == "batch_first" else (3,)
    states = state_shapes(name, options, 2 + 2 * bidirectional, *batch, hidden=5) * (form != "plain")
    compare(
        lambda nn: getattr(nn, name)(4, 5, 2, **options, **more),
        lambda _, module, x, *state: module(x, as_state(state)),
        (6, 4) if form == "unbatched" else (6, 3, 4),
        *states,
        compiled=form == "compiled",
    )


@pytest.mark.parametrize(("name", "options"), KINDS, ids=str)
@pytest.mark.parametrize(("batch", "hidden"), [(1, 300), (3, 7), (13, 70), (45, 64), (75, 200)])
def test_packed_sequences_across_the_kernels_tiles(name, options, batch, hidden):
    lengths = np.random.default_rng(batch).integers(1, 10, batch).tolist()

    def run(library, module, x, *state):
        rnn = library.nn.utils.rnn
        packed, state = module(rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False), as_state(state))
        return rnn.pad_packed_sequence(packed, True, -1.0, 11)[0], state

    shapes = (batch, 10, 9), *state_shapes(name, options, 2, batch, hidden=hidden)
    for dtype in ("float32", "float64"):
        compare(lambda nn: getattr(nn, name)(9, hidden, bidirectional=True, **options), run, *shapes, dtype=dtype)


def test_the_data_of_a_packed_sequence():
    pieces = [np.arange(2 * length).reshape(length, 2) for length in (2, 4, 1)]
    own, theirs = (each.nn.utils.rnn.pack_sequence([*map(each.tensor, pieces)], False) for each in (tn, torch))
    assert (own.data.tolist(), own.batch_sizes.tolist()) == (theirs.data.tolist(), theirs.batch_sizes.tolist())


@pytest.mark.parametrize(("name", "options"), [each for each in KINDS if "proj_size" not in each[1]], ids=str)
@pytest.mark.parametrize(("batch", "hidden"), [((), 5), ((3,), 5), ((2,), 150), ((20,), 150)])
def test_a_cell(name, options, batch, hidden):
    compare(
        lambda nn: getattr(nn, f"{name}Cell")(4, hidden, **options),
        lambda _, cell, x, *state: (cell(x), cell(x * 2, cell(x, as_state(state)))),
        (*batch, 4),
        *state_shapes(name, options, *batch, hidden=hidden),
    )


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_a_gradient_penalty(name):
    def run(library, module, x):
        if not library.is_grad_enabled():
            return module(x)[0]
        return library.autograd.grad(module(x)[0].square().sum(), x, create_graph=True)[0]

    compare(lambda nn: getattr(nn, name)(3, 4, 2, bidirectional=True), run, (5, 2, 3))


def test_first_values_are_spread_as_pytorchs():
    for found, expected in zip(
        *(nn.LSTM(90, 400, 2, proj_size=50).parameters() for nn in (tn.nn, torch.nn)), strict=True
    ):
        assert found.std().item() == pytest.approx(expected.std().item(), rel=0.1)


@pytest.mark.parametrize(
    "options", [{}, {"norm_first": True, "activation": "gelu"}, {"batch_first": True, "bias": False}], ids=str
)
def test_a_transformer(options):
    def run(library, model, source, target):
        padding = library.tensor([[False] * 5, [False] * 3 + [True] * 2])
        later = model.generate_square_subsequent_mask(4, dtype=library.float64)
        if options.get("batch_first"):
            source, target = source.transpose(0, 1), target.transpose(0, 1)
        return model(source, target, tgt_mask=later, src_key_padding_mask=padding, memory_key_padding_mask=padding)

    compare(lambda nn: nn.Transformer(8, 2, 2, 2, 12, 0.0, **options), run, (5, 2, 8), (4, 2, 8))


@pytest.mark.parametrize(
    "run",
    [
        lambda f, x, y: (f.normalize(x), f.normalize(y, 1, -1), f.normalize(x, 3.0, (0, 2)), f.normalize(x * 0)),
        lambda f, x, y: (f.cosine_similarity(x, y), f.cosine_similarity(x[:, None], y, dim=-1)),
        lambda f, x, y: (f.cosine_similarity(x, y[:, :1]), f.cosine_similarity(x, y * 0)),
        lambda f, x, y: [f.binary_cross_entropy(x.sigmoid(), y.sigmoid(), reduction=each) for each in ("none", "sum")],
        lambda f, x, y: f.binary_cross_entropy(x.clamp(0, 1), (y > 0).double(), y[0].detach()) + y.sum(),
    ],
)
@pytest.mark.parametrize("compiled", [False, True])
def test_a_function(run, compiled):
    shapes = (2, 3, 4), (2, 3, 4)
    compare(lambda nn: nn.Identity(), lambda library, _, *x: run(library.nn.functional, *x), *shapes, compiled=compiled)


@pytest.mark.parametrize("options", [(), (True, -2.0, "left")], ids=str)
def test_pad_sequence(options):
    compare(
        lambda nn: nn.Identity(), lambda library, _, *x: library.nn.utils.rnn.pad_sequence(x, *options), (2, 3), (5, 3)
    )
