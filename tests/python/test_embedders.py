"""Embedders beside NumPy, on small random models, and how a model's source is found."""

import functools
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tenuto as tn
from tests.support.embedders import random_weights, snapshot_in, write_embedder, write_json, write_weights
from tests.support.vocabularies import step, word_piece

TEXTS = ["the cats", "", "a dog, " * 20, "a [PAD] cat", "the café!", "dog " * 9, "the cats"]
POOLINGS = {
    "cls": lambda x: x[0],
    "max": lambda x: x.max(0),
    "mean": lambda x: x.mean(0),
    "mean_sqrt_len_tokens": lambda x: x.sum(0) / len(x) ** 0.5,
    "weightedmean": lambda x: np.average(x, 0, range(1, len(x) + 1)),
    "lasttoken": lambda x: x[-1],
}
ACTIVATIONS = {
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5)),
    "gelu_new": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "relu": lambda x: np.maximum(x, 0),
}


def encoded(ids, positions, activation):
    weights = {name: array.astype(np.float64) for name, array in random_weights().items()}

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-3)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": positions, "token_type": 0}
    x = norm("embeddings", sum(weights[f"embeddings.{name}_embeddings.weight"][at] for name, at in rows.items()))
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        q, k, v = (linear(f"{layer}.attention.self.{name}", x).reshape(-1, 4, 8) for name in ("query", "key", "value"))
        scores = np.exp(np.einsum("qhw,khw->hqk", q, k) / 8**0.5)
        heads = np.einsum("hqk,khw->qhw", scores / scores.sum(2, keepdims=True), v).reshape(-1, 32)
        x = norm(f"{layer}.attention.output", x + linear(f"{layer}.attention.output.dense", heads))
        inner = ACTIVATIONS[activation](linear(f"{layer}.intermediate.dense", x))
        x = norm(f"{layer}.output", x + linear(f"{layer}.output.dense", inner))
    return x


def reference(folder, texts=TEXTS, modes=("mean",), max_length=24, is_roberta=False, activation="gelu"):
    tokenizer, vectors = tn.Tokenizer.load(folder), []
    for text in texts:
        ids = np.array(tokenizer.encode(text, max_length=max_length))
        x = encoded(ids, np.cumsum(ids != 0) * (ids != 0) if is_roberta else np.arange(len(ids)), activation)
        vectors.append(np.concatenate([POOLINGS[mode](x) for mode in modes]))
    return np.array(vectors)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def assert_embeds(source, expected, texts=TEXTS):
    embedder = tn.Embedder.load(source)
    vectors = embedder.embed(texts)
    assert (vectors.dtype, embedder.width) == (tn.float32, expected.shape[1])
    np.testing.assert_allclose(vectors, expected, atol=2e-5)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_bert(tmp_path, activation):
    write_embedder(tmp_path, hidden_act=activation)
    assert_embeds(tmp_path, unit(reference(tmp_path, activation=activation)))


@pytest.mark.parametrize("model_type", ["roberta", "xlm-roberta"])
def test_roberta_counts_positions_from_its_padding(tmp_path, model_type):
    weights = {f"roberta.{name}": array for name, array in random_weights().items()}
    write_embedder(tmp_path, weights=weights, model_type=model_type, pad_token_id=0)
    assert_embeds(tmp_path, unit(reference(tmp_path, max_length=23, is_roberta=True)))


@pytest.mark.parametrize(
    ("pooling", "modes"),
    [
        *(({"pooling_mode": mode}, [mode]) for mode in POOLINGS),
        ({"pooling_mode": ["mean", "cls"]}, ["mean", "cls"]),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}, ["max", "mean"]),
    ],
)
def test_pooling_is_as_the_folder_says(tmp_path, pooling, modes):
    write_embedder(tmp_path, pooling, ("Transformer", "Pooling"))
    assert_embeds(tmp_path, reference(tmp_path, modes=modes))


def test_a_dense_layer_a_prompt_and_shorter_texts_and_vectors(tmp_path):
    write_embedder(tmp_path, modules=("Transformer", "Pooling", "Dense", "Normalize"))
    weight, bias = np.random.default_rng(1).normal(0, 0.2, (8, 32)), np.linspace(-1, 1, 8)
    write_json(tmp_path / "2_Dense/config.json", {"out_features": 8})
    write_weights(tmp_path / "2_Dense/model.safetensors", {"linear.weight": weight, "linear.bias": bias})
    write_json(tmp_path / "sentence_bert_config.json", {"max_seq_length": 6})
    prompting = {"prompts": {"query": "do "}, "default_prompt_name": "query", "truncate_dim": 5}
    write_json(tmp_path / "config_sentence_transformers.json", prompting)
    pooled = reference(tmp_path, [f"do {text}" for text in TEXTS], max_length=6)
    assert_embeds(tmp_path, unit(np.tanh(pooled @ weight.T + bias))[:, :5])


def test_the_tokenizer_follows_the_folders_settings_and_not_its_own(tmp_path):
    expected = unit(reference(write_embedder(tmp_path), ["the cats a dog"], max_length=5))
    own = {"normalizer": None, "truncation": {"max_length": 3}, "padding": {"pad_id": 0, "strategy": {"Fixed": 9}}}
    write_json(tmp_path / "tokenizer.json", word_piece(**own))
    write_json(tmp_path / "tokenizer_config.json", {"model_max_length": 5})
    write_json(tmp_path / "sentence_bert_config.json", {"do_lower_case": True})
    assert_embeds(tmp_path, expected, ["The CATS a dog"])
    assert tn.Embedder.load(tmp_path).max_length == 5


def test_the_settings_may_have_an_older_name_and_cannot_override_the_config(tmp_path):
    write_json(write_embedder(tmp_path) / "sentence_roberta_config.json", {"max_seq_length": 5, "config_args": {}})
    assert_embeds(tmp_path, unit(reference(tmp_path, max_length=5)))
    write_json(tmp_path / "sentence_bert_config.json", {"config_args": {"num_hidden_layers": 1}})
    with pytest.raises(tn.FileFormatError, match="not supported: config_args"):
        tn.Embedder.load(tmp_path)


def test_shards_with_the_first_checkpoints_names(tmp_path):
    (write_embedder(tmp_path) / "model.safetensors").unlink()
    weights = {
        "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array
        for name, array in random_weights().items()
    }
    write_weights(tmp_path / "model.safetensors.index.json", weights, shard_bytes=20000)
    assert_embeds(tmp_path, unit(reference(tmp_path)))


@pytest.mark.parametrize(("weights", "error"), [("float16", 2e-3), ("bfloat16", 1e-2), ("q8_0", 2e-2)])
@pytest.mark.parametrize("stored", [np.float32, np.float16, np.float64])
def test_narrow_weights_are_close(tmp_path, weights, error, stored):
    write_embedder(tmp_path, weights={name: array.astype(stored) for name, array in random_weights().items()})
    vectors = tn.Embedder.load(tmp_path, weights=weights).embed(TEXTS)
    assert vectors.dtype == tn.float32
    assert 1e-5 < np.abs(np.asarray(vectors) - unit(reference(tmp_path))).max() < error


def test_quantizing_is_not_spoiled_by_one_huge_activation(tmp_path):
    weights = random_weights()
    weights["embeddings.LayerNorm.bias"][0] = 300
    for name in ("query", "key", "value"):
        weights[f"encoder.layer.0.attention.self.{name}.weight"][:, 0] = 0
    weights["encoder.layer.0.attention.output.dense.bias"][0] = -300
    write_embedder(tmp_path, weights=weights)
    exact, quantized = (tn.Embedder.load(tmp_path, weights=each).embed(TEXTS) for each in (None, "q8_0"))
    assert (exact * quantized).sum(1).min() > 0.999


def test_many_batches_come_back_in_order_to_many_threads(tmp_path):
    embedder = tn.Embedder.load(write_embedder(tmp_path))
    expected = np.tile(unit(reference(tmp_path)), (100, 1))
    with ThreadPoolExecutor(4) as pool:
        for vectors in pool.map(embedder.embed, [TEXTS * 100] * 4):
            np.testing.assert_allclose(vectors, expected, atol=2e-5)
    assert embedder.embed([]).shape == (0, 32)


def test_a_compiled_function_takes_its_results_as_constants(tmp_path):
    write_embedder(tmp_path)

    @tn.compile
    def shifted(x):
        return x + tn.Embedder.load(tmp_path).embed(TEXTS)

    np.testing.assert_allclose(shifted(tn.ones(32)), unit(reference(tmp_path)) + 1, atol=2e-5)


def test_one_error_lists_all_that_is_unsupported(tmp_path):
    write_embedder(
        tmp_path, {"pooling_mode": "median"}, ("Transformer", "Pooling", "LSTM"), model_type="mpnet", hidden_act="silu"
    )
    write_json(tmp_path / "tokenizer.json", word_piece(normalizer=step("Soundex")))
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(tn.FileFormatError, match=r"not supported: .*mpnet.*silu.*Soundex.*pickle.*median.*LSTM"):
        tn.Embedder.load(tmp_path)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"num_hidden_layers": 3}, 'no tensor "encoder.layer.2.attention.self.query.weight"'),
        ({"num_hidden_layers": 10**6}, "config.json: it has more than 128 layers"),
        ({"intermediate_size": 65}, r'dense.weight" is \[64, 32\] of float32, and its config.json asks for \[65, 32\]'),
        ({"num_attention_heads": 5}, "5 heads cannot share a hidden_size of 32"),
        ({"layer_norm_eps": math.inf}, "its layer_norm_eps is inf"),
        ({"hidden_size": "32"}, '"hidden_size" is a string, and has to be a number'),
    ],
)
def test_a_config_that_does_not_fit_is_refused(tmp_path, config, cause):
    with pytest.raises(tn.FileFormatError, match=cause):
        tn.Embedder.load(write_embedder(tmp_path, **config))


def test_wrong_sources_and_arguments(tmp_path):
    folder = write_embedder(tmp_path / "model")
    with pytest.raises(tn.DTypeError, match="not int8"):
        tn.Embedder.load(folder, weights="int8")
    with pytest.raises(tn.DTypeError, match="not one string"):
        tn.Embedder.load(folder).embed("a cat")
    with pytest.raises(tn.FileFormatError, match="it is a file"):
        tn.Embedder.load(folder / "model.safetensors")
    with pytest.raises(FileNotFoundError, match=r"the folder has no modules\.json"):
        tn.Embedder.load(tmp_path)
    for path in ("../model", str(folder)):
        write_json(
            tmp_path / "other/modules.json", [{"path": path, "type": "sentence_transformers.models.Transformer"}]
        )
        with pytest.raises(tn.FileFormatError, match="lies outside the model's"):
            tn.Embedder.load(tmp_path / "other")


CACHES = {
    "HF_HUB_CACHE": "",
    "HUGGINGFACE_HUB_CACHE": "",
    "HF_HOME": "hub",
    "XDG_CACHE_HOME": "huggingface/hub",
    "HOME": ".cache/huggingface/hub",
}


@pytest.mark.parametrize("variable", CACHES)
def test_a_name_is_looked_up_in_the_hubs_cache(tmp_path, monkeypatch, variable):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    for each in CACHES:
        monkeypatch.delenv(each, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "elsewhere"))
    monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"no such model .* run: hf download owner/model$"):
        tn.Embedder.load("owner/model")
    snapshot = snapshot_in(tmp_path / CACHES[variable], "owner/model")
    with pytest.raises(FileNotFoundError, match=r"has no tokenizer\.json; .* hf download owner/model$"):
        tn.Tokenizer.load("owner/model")
    write_embedder(snapshot)
    assert_embeds("owner/model", unit(reference(snapshot)))


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """The files that a mock of huggingface_hub fetches. It has the folders of tmp_path/owner."""
    fetched, snapshot_of = [], functools.cache(lambda name: snapshot_in(tmp_path / "cache", name))

    def download(name, allow_patterns):
        for path in filter(Path.is_file, (tmp_path / name).rglob("*")):
            file = str(path.relative_to(tmp_path / name))
            if any(fnmatch(file, pattern) for pattern in allow_patterns):
                fetched.append(file)
                (snapshot_of(name) / file).parent.mkdir(exist_ok=True)
                (snapshot_of(name) / file).unlink(missing_ok=True)
                (snapshot_of(name) / file).symlink_to(path)

    hub = SimpleNamespace(snapshot_download=download, __spec__=ModuleSpec("huggingface_hub", None))
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    return fetched


def test_huggingface_hub_fetches_what_a_name_lacks(tmp_path, downloads):
    folder = write_embedder(tmp_path / "owner/model")
    for path in ("./owner/model", "a/b/c", "missing/tokenizer.json", "model.gguf", ""):
        with pytest.raises(FileNotFoundError, match="No such file"):
            tn.Tokenizer.load(path)
    for _ in range(2):
        assert tn.Tokenizer.load("owner/model").encode("") == [2, 3]
    assert downloads == ["tokenizer.json"]
    assert_embeds("owner/model", unit(reference(folder)))


def test_the_weights_of_a_model_that_is_refused_are_not_fetched(tmp_path, downloads):
    write_embedder(tmp_path / "owner/other", model_type="mpnet")
    (write_embedder(tmp_path / "owner/bare") / "modules.json").unlink()
    for name, cause in (("owner/other", "not supported"), ("owner/bare", "has no modules.json")):
        with pytest.raises(tn.FileError, match=cause):
            tn.Embedder.load(name)
    assert "config.json" in downloads
    assert "model.safetensors" not in downloads
