"""Loading and saving language models, and their logits beside NumPy's, on small random ones."""

import json

import numpy as np
import pytest

import tenuto as tn
from tests.support.embedders import snapshot_in, write_json, write_weights
from tests.support.language_models import START, TOKENIZER, Tiny, write_folder, write_scripted
from tests.support.language_samples import CONFIGS, HIDDEN, MESSAGES
from tests.support.vocabularies import PIECES, sentence_piece, step

IDS = np.random.default_rng(0).integers(START, size=530).tolist()  # two passes


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {family: Tiny(family, tmp_path_factory.mktemp(family)) for family in CONFIGS}


def saved(model, folder, recipe="F32"):
    tn.LanguageModel.load(model.folder).save(folder / "model.gguf", recipe)
    return folder / "model.gguf"


def logits(source, ids=IDS[:20], **options):
    return np.asarray(tn.LanguageModel.load(source, **options).logits(ids))


def error_of(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("family", CONFIGS)
def test_logits_and_greedy_tokens_are_the_references_in_both_formats(models, family, tmp_path):
    model = models[family]
    expected = model.logits(IDS)
    for source in (model.folder, saved(model, tmp_path)):
        loaded = tn.LanguageModel.load(source)
        np.testing.assert_allclose(loaded.logits(IDS), expected, atol=2e-4)
        np.testing.assert_allclose(loaded.logits(IDS[:1]), expected[:1], atol=2e-4)
        stream = loaded.stream(IDS[:120], max_tokens=20, temperature=0, ignore_end=True)  # the cache grows at 128
        list(stream)
        assert stream.ids == model.logits(IDS[:120] + stream.ids)[119:-1].argmax(1).tolist()


def test_logits_of_a_batch_and_of_bad_ids(models):
    model = tn.LanguageModel.load(models["gpt2"].folder)
    rows = [IDS[:7], IDS[7:14]]
    np.testing.assert_allclose(model.logits(rows), [models["gpt2"].logits(row) for row in rows], atol=1e-4)
    for ids, cause in [([], "no tokens"), ([-1], "out of range"), ([1.0], "integers"), ([0] * 601, "context of 600")]:
        with pytest.raises(tn.Error, match=f"logits: .*{cause}"):
            model.logits(ids)
    with pytest.raises(tn.GraphError):
        tn.compile(model.logits)(tn.tensor([1]))


@pytest.mark.parametrize(
    ("family", "recipe", "error", "dtypes"),
    [
        ("gpt2", "f16", 0.003, {"float16"}),
        ("gpt2", "Q8_0", 0.03, {"q8_0"}),
        ("llama", "Q4_K_M", 0.2, {"q5_0", "q8_0", "q4_k", "q6_k"}),
    ],
)
def test_smaller_files_come_close(models, tmp_path, family, recipe, error, dtypes):
    path = saved(models[family], tmp_path, recipe)
    assert {str(each.dtype).split(".")[-1] for each in tn.load(path).values()} == {"float32", *dtypes}
    assert 1e-5 < error_of(logits(path, mmap=True), models[family].logits(IDS[:20])) < error


def test_weights_are_converted_either_way(models, tmp_path):
    model = models["gpt2"]
    path, quantized = saved(model, tmp_path, "Q8_0"), logits(model.folder, weights="q8_0")
    np.testing.assert_allclose(logits(path), quantized, atol=1e-5)
    expected = model.logits(IDS[:20])
    assert 1e-4 < error_of(logits(path, weights="float32"), expected) < error_of(quantized, expected)
    assert 1e-5 < error_of(logits(model.folder, cache="bfloat16"), expected) < 0.02
    for options in ({"weights": "int8"}, {"cache": "float64"}):
        with pytest.raises(tn.DTypeError, match="can be float32"):
            logits(path, **options)


def test_a_large_table_is_quantized_as_a_small_one_is(models, tmp_path):
    model, table = models["qwen2"], np.random.default_rng(0).normal(size=(40_000, 64)).astype(np.float16)
    write_folder(
        tmp_path, model.config | {"vocab_size": len(table)}, model.weights | {"model.embed_tokens.weight": table}
    )
    tn.LanguageModel.load(tmp_path, weights="q8_0").save(tmp_path / "model.gguf", "Q8_0")
    stored = tn.load(tmp_path / "model.gguf")["token_embd.weight"]
    np.testing.assert_array_equal(stored.astype("float32"), tn.asarray(table).astype("q8_0").astype("float32"))


def test_shards_a_name_and_gemmas_text_beside_its_vision(models, tmp_path, monkeypatch):
    model, folder = models["gemma3_text"], snapshot_in(tmp_path, "owner/model")
    weights = {f"language_model.{name}": each for name, each in model.weights.items()} | {"vision_tower.x": np.ones(1)}
    write_folder(folder, {"model_type": "gemma3", "text_config": model.config | {"vocab_size": START + 2}}, weights)
    (folder / "model.safetensors").unlink()
    write_weights(folder / "model.safetensors.index.json", weights, shard_bytes=100_000)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    np.testing.assert_array_equal(logits("owner/model"), logits(model.folder))
    max(folder.glob("*.safetensors")).unlink()
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(FileNotFoundError, match=r"has no model-0.*hf download owner/model"):
        logits("owner/model")


def test_a_saved_file_keeps_windows_that_have_no_period(models, tmp_path):
    model, types = models["gemma3_text"], {"layer_types": ["full_attention", "sliding_attention"]}
    tn.LanguageModel.load(write_folder(tmp_path, model.config | types, model.weights)).save(tmp_path / "a.gguf", "F32")
    assert (
        error_of(logits(tmp_path / "a.gguf"), logits(tmp_path))
        < 1e-5
        < error_of(logits(tmp_path), logits(model.folder))
    )


@pytest.mark.parametrize("change", [0, 1])
def test_an_output_layer_that_is_said_to_be_tied_counts_if_it_differs(models, tmp_path, change):
    model = models["qwen2"]
    output = model.weights["model.embed_tokens.weight"].copy()
    output[-1] *= 1 + change
    expected = model.logits(IDS[:20])
    expected[:, -1] *= 1 + change
    write_folder(tmp_path, model.config, model.weights | {"lm_head.weight": output})
    for mmap in (False, True):
        np.testing.assert_allclose(logits(tmp_path, mmap=mmap), expected, atol=2e-4)
    tn.LanguageModel.load(tmp_path).save(tmp_path / "model.gguf")
    assert ("output.weight" in tn.load(tmp_path / "model.gguf")) == change


def test_a_split_file(models, tmp_path):
    path = saved(models["llama"], tmp_path)
    tensors, metadata = list(tn.load(path).items()), tn.load_metadata(path, typed=True)
    parts = [tmp_path / f"m-0000{i + 1}-of-00003.gguf" for i in range(3)]
    for i, part in enumerate(parts):
        split = {"split.no": tn.tensor(i, dtype="uint16"), "split.count": tn.tensor(3, dtype="uint16")}
        tn.save(dict(tensors[i::3]), part, metadata=split | ({} if i else metadata))
    np.testing.assert_array_equal(logits(parts[0]), logits(path))
    with pytest.raises(tn.FileFormatError, match="part 2 of 3; load the first"):
        logits(parts[1])
    parts[2].unlink()
    with pytest.raises(FileNotFoundError, match="m-00003-of-00003"):
        logits(parts[0])


def test_a_saved_file_keeps_the_tokenizer_and_the_chat(models, tmp_path):
    text = "the cats's  1212 é<s><|end|> at"
    pieces = write_scripted(tmp_path / "pieces", np.eye(len(PIECES)), tokenizer=sentence_piece(), template="{{ 'at' }}")
    for folder in (models["qwen3"].folder, pieces):
        first = tn.LanguageModel.load(folder)
        first.save(tmp_path / "model.gguf")
        second = tn.LanguageModel.load(tmp_path / "model.gguf")
        assert second.tokenizer.encode(text) == first.tokenizer.encode(text)
        assert second.encode_chat(MESSAGES) == first.encode_chat(MESSAGES)
    with pytest.raises(tn.ArgumentError, match='"Q9" is none of F32, F16'):
        first.save(tmp_path / "other.gguf", "Q9")
    write_json(pieces / "tokenizer.json", sentence_piece(normalizer=step("Lowercase")))
    with pytest.raises(tn.FileFormatError, match="a tokenizer that GGUF has no name for"):
        tn.LanguageModel.load(pieces).save(tmp_path / "other.gguf")
    assert not (tmp_path / "other.gguf").exists()


@pytest.mark.parametrize(("digits", "name"), [("{1,3}", "llama-bpe"), ("", "qwen2")])
def test_a_saved_file_names_the_families_pre_tokenizers(tmp_path, digits, name):
    words = rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}"
    words += r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    steps = [step("Split", pattern={"Regex": words}), step("ByteLevel", add_prefix_space=False, use_regex=False)]
    tokenizer = TOKENIZER | {"pre_tokenizer": step("Sequence", pretokenizers=steps)}
    tn.LanguageModel.load(write_scripted(tmp_path, np.eye(START + 2), tokenizer=tokenizer)).save(tmp_path / "a.gguf")
    assert tn.load_metadata(tmp_path / "a.gguf")["tokenizer.ggml.pre"] == name


def test_one_error_lists_all_that_is_not_supported(models, tmp_path):
    config = models["qwen2"].config | {
        "hidden_act": "relu",
        "rope_scaling": {"type": "yarn"},
        "use_sliding_window": True,
    }
    write_folder(tmp_path, config, {}, TOKENIZER | {"normalizer": step("Odd")}, "{{ messages | shuffle }}")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(tn.FileFormatError, match=r"not supported: .*yarn.*relu.*use_sliding_window.*Odd.*\|shuffle"):
        logits(tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"general.architecture": "mamba", "tokenizer.ggml.pre": "odd"},
            'architecture "mamba"; the pre-tokenizer "odd"',
        ),
        ({"llama.rope.scaling.type": "yarn", "llama.expert_count": 8}, 'scaling "yarn"; llama.expert_count'),
        ({"llama.embedding_length": None}, "the metadata has no llama.embedding_length"),
        ({"llama.context_length": "long"}, "llama.context_length has the wrong type"),
        ({"llama.block_count": 2**31 - 1}, "may have from 1 to 128"),
        ({"llama.attention.head_count_kv": 3}, "cannot have 4 heads of width 16, with 3"),
        ({"llama.attention.head_count_kv": [2, 4]}, "several values of llama.attention.head_count_kv"),
        ({"blk.1.ffn_up.weight": None}, '"blk.1.ffn_up.weight" is missing'),
        ({"blk.1.ffn_up.weight": tn.zeros((HIDDEN, 3))}, r"is \[256, 3\], and the settings ask for \[256, 64\]"),
        ({"output_norm.weight": tn.zeros(64, dtype="int32")}, "is of int32, and not of floats"),
        ({"blk.0.attn_q_norm.weight": tn.zeros(16)}, 'not supported: the tensor "blk.0.attn_q_norm.weight"'),
    ],
)
def test_a_file_that_cannot_be_run_is_named_with_the_cause(models, tmp_path, changes, cause):
    path = saved(models["llama"], tmp_path)
    tensors, metadata = tn.load(path), tn.load_metadata(path, typed=True)
    for name, value in changes.items():
        part = tensors if name.endswith(".weight") else metadata
        part.pop(name) if value is None else part.update({name: value})
    tn.save(tensors, path, metadata=metadata)
    with pytest.raises(tn.FileFormatError, match=f"load_language_model: .*model.gguf.*{cause}"):
        logits(path)


def test_a_folders_settings_have_to_fit_its_weights(models, tmp_path):
    model = models["qwen3"]
    for changes, cause in [
        ({"attention_bias": True}, "q_proj.bias.* is missing"),
        ({"num_hidden_layers": 1}, "layers.1"),
        ({"is_causal": False, "partial_rotary_factor": 0.5}, "is_causal: false; partial_rotary_factor"),
    ]:
        with pytest.raises(tn.FileFormatError, match=cause):
            logits(write_folder(tmp_path, model.config | changes, model.weights))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mamba"}))
    with pytest.raises(tn.FileFormatError, match=r'not supported: the model_type "mamba"$'):
        logits(tmp_path)
    with pytest.raises(tn.FileFormatError, match="not GGUF, and any other model is loaded by its folder"):
        logits(tmp_path / "model.safetensors")
