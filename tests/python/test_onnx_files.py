"""Reading and saving ONNX files, sound and unsound."""

import contextlib
import os

import numpy as np
import pytest

import tenuto as tn
from tests.support import onnx_models as files
from tests.support.embedders import snapshot_in, write_embedder
from tests.support.onnx_models import external, function, graph, message, model, node, noise, port, tensor

WEIGHT = noise(3, 200)


def written(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def adding(stored):
    return model(graph(["y = Add x w"], stored=[stored]))


def nested(depth):
    inner = graph([], "", "x")
    for level in range(depth):
        inner = graph([node(f"y{level} = If x", then_branch=inner, else_branch=graph([], "", "x"))], "", f"y{level}")
    return model(inner + message((11, port("x"))))


def doubling(levels):
    """Each function calls the one before twice."""
    calls = [[node(f"h = f{i} a", "own"), node(f"b = f{i} h", "own")] for i in range(levels)]
    functions = [function(f"f{i}", "a", "b", nodes) for i, nodes in enumerate([[node("b = Neg a")], *calls])]
    return model(graph([node(f"y = f{levels} x", "own")]), functions=functions)


def assigning_from_a_branch():
    """The function gives no output, and assigns to its input, which in the branch is a value of the outer graph."""
    branch = graph([*(f"n{i} = Neg x" for i in range(500)), node("_ = F h", "own")], "", "x")
    nodes = [node("h = F _", "own"), node("y = If x", then_branch=branch, else_branch=graph([], "", "h"))]
    return model(graph(nodes), functions=[function("F", "a", "", [node("a = RandomNormal", shape=[1])])])


def copying_an_attribute():
    body = [node(f"c{i} = Constant", value_ints=files.Reference("list")) for i in range(1000)]
    return model(graph([node("y = F", "own", list=[1] * 10_000)]), functions=[function("F", "", "c0", body)])


# ---- What is read ----


@pytest.mark.parametrize(
    ("array", "field", "numbers"),
    [
        (np.float32([1.5, -2]), 4, [1.5, -2.0]),
        (np.float32([1.5, -2]), 4, np.float32([1.5, -2]).tobytes()),
        (np.int8([-3, 4]), 5, [-3, 4]),
        (np.float16([1, 2]), 5, [0x3C00, 0x4000]),
        (np.array([False, True]), 5, [0, 2]),
        (np.int64([-(2**40), 1]), 7, files.varint(-(2**40)) + b"\1"),
        (np.float64([0.1]), 10, np.float64([0.1]).tobytes()),
        (np.zeros((0, 2), np.float32), 4, []),
    ],
)
def test_typed_elements_packed_or_not(tmp_path, array, field, numbers):
    data = model(graph([], "", "w", stored=[tensor("w", array, (field, numbers))]))
    np.testing.assert_array_equal(tn.Model.load(written(tmp_path / "m.onnx", data))().to_numpy(), array, strict=True)


def test_nodes_out_of_order_and_weights_that_are_listed_as_inputs(tmp_path):
    nodes = ["y = Add h c", "h = Mul x w", node("c = Constant", value_floats=[1.0, 2.0]), "unused = Neg y"]
    loaded = tn.Model.load(written(tmp_path / "m.onnx", model(graph(nodes, "w x", w=np.float32([3])))))
    assert [each.name for each in loaded.inputs] == ["x"]
    assert loaded([2.0]).tolist() == [7, 8]


def test_a_function_may_give_its_input_and_lack_an_attribute(tmp_path):
    body = [node("b = LeakyRelu a", alpha=files.Reference("slope"))]
    calls = [node("h same = F x", "own", slope=0.5), node("y _ = F h", "own")]
    data = model(graph(calls, "x", "y same"), functions=[function("F", "a", "b a", body)])
    assert [each.item() for each in tn.Model.load(written(tmp_path / "m.onnx", data))(-200.0)] == pytest.approx(
        [-1, -200]
    )


def test_all_that_is_not_supported_is_one_error(tmp_path):
    nodes = [
        "a = Frobnicate x",
        node("b = Twist a", "own"),
        node("c = Pad b b", mode="spiral"),
        node("y = Cast c", to=17),
        "d = Frobnicate x",
    ]
    with pytest.raises(tn.FileFormatError) as caught:
        tn.Model.load(written(tmp_path / "m.onnx", model(graph(nodes, [port("x", 8)]), opset=99)))
    listed = str(caught.value).partition("not supported: ")[2].split("; ")
    assert listed == [
        "opset 99 (only 11 to 29 are)",
        "Frobnicate",
        "own.Twist",
        "Pad with mode=spiral",
        "the dtype float8e4m3fn",
        "the dtype string",
    ]


UNSOUND = {
    "no graph": message((1, 8)),
    "cut short": adding(tensor("w", WEIGHT))[:-100],
    "no ONNX model": b"Not found",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    '"w" does not fit its shape': adding(tensor("w", WEIGHT, (9, b"1234"))),
    "does not fit its shape": adding(message((1, [2**40, 2**40]), (2, 1), (8, "w"))),
    '"w", which nothing gives': model(graph(["y = Add x w"])),
    "depends on itself": model(graph(["y = Neg h", "h = Neg y"])),
    'two values are named "y"': model(graph(["y = Neg x", "y = Abs x"])),
    'two values are named "h"': assigning_from_a_branch(),
    "an input has no name": model(graph(["y = Neg x"], [port("x"), port("")])),
    "lacks its input 1": model(graph(["y = Add x"])),
    "do not fit its graph's": model(graph([node("y = Loop x x", body=graph([]))])),
    "over 32 levels": nested(40),
    "levels of subgraphs and functions": model(
        graph([node("y = F x", "own")]), functions=[function("F", "a", "b", [node("b = F a", "own")])]
    ),
    "bytes of inlined functions": copying_an_attribute(),
    "over 250000 nodes": doubling(30),
}


@pytest.mark.parametrize("cause", UNSOUND)
def test_an_unsound_file_is_refused_with_its_cause(tmp_path, cause):
    with pytest.raises(tn.FileFormatError, match=f"m.onnx: .*{cause}"):
        tn.Model.load(written(tmp_path / "m.onnx", UNSOUND[cause]))


def test_damage_anywhere_is_an_error_or_another_model(tmp_path):
    random, loads = np.random.default_rng(0), 0
    for sample in files.samples():
        for position in random.choice(min(len(sample), 900), 100, replace=False):
            damaged = bytearray(sample)
            damaged[position] ^= 1 << random.integers(8)
            with contextlib.suppress(tn.Error):
                loads += bool(tn.Model.load(written(tmp_path / f"{len(sample)}-{position}", damaged)))
    assert 0 < loads < 400


# ---- Where it is ----


def test_external_data_stays_inside_the_models_folder(tmp_path):
    folder = tmp_path / "model"
    secret = written(tmp_path / "model-secret", WEIGHT.tobytes())
    written(folder / "below/data", b"abc" + WEIGHT.tobytes())
    (folder / "link").symlink_to(secret)

    def load(**entries):
        return tn.Model.load(written(folder / "m.onnx", adding(external("w", WEIGHT, **entries))))

    np.testing.assert_array_equal(load(location="below/data", offset=3, length=2400)(0.0).to_numpy(), WEIGHT)
    for location in ("../model-secret", "below/../../model-secret", secret, "link"):
        with pytest.raises(tn.FileFormatError, match="outside the model's folder"):
            load(location=location)
    with pytest.raises(tn.FileFormatError, match='ends before the tensor "w"'):
        load(location="below/data", offset=4)
    written(folder / "pointer", b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(tn.FileFormatError, match='external data "pointer": it is a Git LFS pointer'):
        load(location="pointer")
    with pytest.raises(FileNotFoundError, match='external data "absent"'):
        load(location="absent")


def test_a_name_is_found_through_the_links_of_the_hubs_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    snapshot = snapshot_in(tmp_path, "owner/model")
    (snapshot / "onnx").mkdir(parents=True)
    for name, data in {"model.onnx": adding(external("w", WEIGHT, location="data")), "data": WEIGHT.tobytes()}.items():
        (snapshot / "onnx" / name).symlink_to(written(snapshot.parents[1] / "blobs" / name[::-1], data))
    np.testing.assert_array_equal(tn.Model.load("owner/model")(0.0).to_numpy(), WEIGHT)


def test_a_folder_of_several_models_needs_the_file(tmp_path):
    written(tmp_path / "a.onnx", model(graph(["y = Neg x"])))
    assert tn.Model.load(tmp_path)(1.0).item() == -1
    written(tmp_path / "onnx/b.onnx", model(graph(["y = Abs x"])))
    with pytest.raises(tn.ArgumentError, match=r"name the file: a\.onnx, onnx/b\.onnx"):
        tn.Model.load(tmp_path)
    assert tn.Model.load(tmp_path, file="onnx/b.onnx")(-2.0).item() == 2
    with pytest.raises(tn.ArgumentError, match="outside"):
        tn.Model.load(tmp_path / "onnx", file="../a.onnx")


def test_a_load_reports_its_progress_and_can_be_cancelled(tmp_path):
    path, reports = written(tmp_path / "m.onnx", files.block()[0]), []
    with tn.progress(lambda *report: reports.append(report)):
        tn.Model.load(path)
    assert reports[0][:2] == ("load", 0)
    assert reports[-1][1] == reports[-1][2]
    with pytest.raises(ZeroDivisionError), tn.progress(lambda task, done, total: 1 / (total - done)):
        tn.Model.load(path)


# ---- Saving ----


@pytest.mark.parametrize("external_data", [False, True])
@pytest.mark.parametrize("weights", [None, "bfloat16", "q8_0"])
def test_it_is_saved_over_its_own_file_with_its_new_weights(tmp_path, external_data, weights):
    path, x = written(tmp_path / "m.onnx", files.block()[0]), noise(1, 3, 32)
    for value in (1.0, 2.0):
        block = tn.Model.load(path, weights=weights)
        block.load_state_dict({"b": tn.full(32, value)}, strict=False)
        block.save(path, external_data=external_data)
        again = tn.Model.load(path)
        assert again.state_dict()["b"].tolist() == [value] * 32
        assert again.state_dict()["w"].dtype == tn.float32
        np.testing.assert_allclose(again(x, 0).to_numpy(), block(x, 0).to_numpy(), atol=0.1 if weights else 0)
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", *["m.onnx.1.data", "m.onnx.data"] * external_data]


def test_quantized_weights_are_saved_as_they_were_stored(tmp_path):
    integers = np.arange(20000).astype(np.int8).reshape(2, -1)
    data = model(graph(["w = DequantizeLinear q scale", "y = MatMul x w"], q=integers, scale=0.5))
    loaded = tn.Model.load(written(tmp_path / "m.onnx", data))
    assert not list(loaded.parameters())
    loaded.save(tmp_path / "again.onnx")
    assert integers.tobytes() in (tmp_path / "again.onnx").read_bytes()
    assert tn.Model.load(tmp_path / "again.onnx")([1.0, 0]).tolist() == (integers[0] / 2).tolist()


def test_a_large_constant_is_no_parameter_and_is_saved(tmp_path):
    large = noise(200, 100)
    data = model(graph([node("w = Constant", value=large), "y = Add x w"]))
    loaded = tn.Model.load(written(tmp_path / "m.onnx", data))
    assert ([*loaded.parameters()], [name for name, _ in loaded.named_buffers()]) == ([], ["w"])
    loaded.save(tmp_path / "m.onnx")
    np.testing.assert_array_equal(tn.Model.load(tmp_path / "m.onnx")(0.0).to_numpy(), large)


def test_a_save_that_fails_leaves_no_file(tmp_path):
    loaded = tn.Model.load(written(tmp_path / "m.onnx", files.block()[0]))
    (tmp_path / "folder").mkdir()
    with pytest.raises(tn.FileError, match="folder"):
        loaded.save(tmp_path / "folder", external_data=True)
    assert sorted(os.listdir(tmp_path)) == ["folder", "m.onnx"]


# ---- Embedders ----


def test_an_embedder_runs_the_onnx_file_of_an_architecture_that_it_lacks(tmp_path):
    write_embedder(tmp_path, modules=("Transformer", "Pooling"))
    table, texts = files.write_encoder(tmp_path), ["the cats", "a", "the cat"]
    means = np.stack([table[tn.Tokenizer.load(tmp_path).encode(text)].mean(0) for text in texts])
    np.testing.assert_allclose(tn.Embedder.load(tmp_path).embed(texts).to_numpy(), means, atol=1e-6)
    (tmp_path / "modules.json").unlink()
    for source in (tmp_path, tmp_path / "onnx/model.onnx"):
        embedder = tn.Embedder.load(source)
        assert (embedder.width, embedder.max_length) == (8, 18)
        np.testing.assert_allclose(
            embedder.embed(texts).to_numpy(), means / np.linalg.norm(means, axis=1)[:, None], atol=1e-6
        )


def test_an_export_with_its_own_tokenizer_is_pooled_as_the_folder_around_it_says(tmp_path):
    write_embedder(tmp_path, {"pooling_mode": "cls"}, modules=("Transformer", "Pooling"))
    table, first = files.write_encoder(tmp_path), tn.Tokenizer.load(tmp_path).encode("a")[:1]
    for name in ("tokenizer.json", "config.json"):
        written(tmp_path / "onnx" / name, (tmp_path / name).read_bytes())
    np.testing.assert_allclose(tn.Embedder.load(tmp_path / "onnx/model.onnx").embed(["a"]), table[first], atol=1e-6)


def test_an_embedder_refuses_an_input_that_it_cannot_make(tmp_path):
    files.write_encoder(tmp_path, ["input_ids", "pixels"])
    with pytest.raises(tn.FileFormatError, match='not supported: the input "pixels"; a model with no attention_mask'):
        tn.Embedder.load(tmp_path)
