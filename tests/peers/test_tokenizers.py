"""Tokenizers beside the tokenizers package, and embedders beside transformers."""

import random
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import tenuto as tn
from tests.support.embedders import write_embedder
from tests.support.hub import folder_of
from tests.support.vocabularies import KINDS, NORMALIZERS, PRE_TOKENIZERS, added, as_json, numbered, step

PUBLISHED = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
PARTS = [*"catsCAT     \n\t\r.,!'_012", " the", " cat", "'s", "'ll", "....", "aaaaa", "\r\n", "▁"]
PARTS += [
    *"éñİΣßﬁ½①中文。",
    "e\u0301",
    "\u0323\u0307",
    "日本語",
    "한국어",
    "ᄒ\u1161\u11ab",
    "ｶﾞ",
    "नमस्ते",
    "مرحبا",
    "ไทย",
]
PARTS += ["😀", "👨‍👩‍👧", "🇩🇪", *"\0\x1c\x85\xa0\xad\u0600\u180e\u2003\u200b\u2028\u3000\ufeff\ufffd"]
PARTS += ["<s>", "</s>", "<mask>", "[CLS]", "<|endoftext|>", "<|im_start|>", "<extra_id_3>"]
TEXTS = ["".join(random.Random(seed).choices(PARTS, k=seed % 30)) for seed in range(3000)]
PROSE = [line for page in sorted(Path(__file__).parents[2].glob("docs/*.md")) for line in page.read_text().splitlines()]


def assert_agree(path, texts):
    ours, theirs = tn.Tokenizer.load(path), tokenizers.Tokenizer.from_file(str(path))
    for text, expected in zip(texts, theirs.encode_batch(texts), strict=True):
        assert ours.encode(text) == expected.ids, text
        for ids, skips in ((expected.ids, True), (expected.ids[1:-2], False)):
            # Its Strip decoder panics on no text at all.
            if len(ids) > 1:
                assert ours.decode(ids, skip_special_tokens=skips) == theirs.decode(ids, skips), text


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tokenizers(name):
    assert_agree(folder_of(name, ["tokenizer.json"]) / "tokenizer.json", [*TEXTS, *PROSE, "\n".join(PROSE)])


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_model(tmp_path, kind):
    (tmp_path / "file").write_bytes(as_json(kind()))
    assert_agree(tmp_path / "file", TEXTS)


STEPS = [{"normalizer": each} for each in NORMALIZERS] + [{"pre_tokenizer": each} for each in PRE_TOKENIZERS]
STEPS += [
    {"added_tokens": [added("<s>", lstrip=True), added("</s>", rstrip=True), added("CAT", False, single_word=True)]},
    {"added_tokens": [added(" cat", False), added("..", False), added("....", False)], "normalizer": step("NFKD")},
]


@pytest.mark.parametrize("steps", STEPS)
def test_each_step(tmp_path, steps):
    # Every character has an id, and another where it continues a word.
    characters = [chr(code) for code in (*range(0x3100), *map(ord, "".join(PARTS)))]
    vocabulary = numbered(dict.fromkeys(prefix + each for each in characters for prefix in ("", "##")))
    model = step("BPE", vocab=vocabulary, merges=[], continuing_subword_prefix="##")
    (tmp_path / "file").write_bytes(as_json({"model": model, **steps}))
    assert_agree(tmp_path / "file", TEXTS[:500])


def test_a_batch_is_truncated_and_padded_as_its_file_says():
    path = folder_of("sentence-transformers/all-MiniLM-L6-v2") / "tokenizer.json"
    texts = [*TEXTS[:100], " ".join(PROSE)]
    expected = tokenizers.Tokenizer.from_file(str(path)).encode_batch(texts)
    ids, mask = tn.Tokenizer.load(path).encode_batch(texts)
    assert ids.tolist() == [each.ids for each in expected]
    assert mask.tolist() == [each.attention_mask for each in expected]


def mean_vectors(folder, texts, max_length):
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)
    model = transformers.AutoModel.from_pretrained(folder)
    with torch.no_grad():
        vectors = torch.stack([model(torch.tensor([tokenizer.encode(text).ids]))[0][0].mean(0) for text in texts])
    return torch.nn.functional.normalize(vectors).numpy()


def test_minilm():
    folder = folder_of("sentence-transformers/all-MiniLM-L6-v2")
    texts = ["", "Hello", "dog", *TEXTS[20:30], *PROSE[:30], " ".join(PROSE)]
    expected = mean_vectors(folder, texts, 256)
    np.testing.assert_allclose(tn.Embedder.load(folder).embed(texts), expected, atol=2e-6)
    quantized = np.asarray(tn.Embedder.load(folder, weights="q8_0").embed(texts))
    assert (quantized * expected).sum(1).min() > 0.999


@pytest.mark.parametrize("model_type", ["roberta", "xlm-roberta"])
def test_a_random_roberta_that_transformers_saved(tmp_path, model_type):
    write_embedder(tmp_path)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2, "num_hidden_layers": 2}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=20, max_position_embeddings=12, initializer_range=0.3, **sizes
    )
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(tmp_path)
    texts = ["the cats", "a unknown dog", "a " * 30]
    np.testing.assert_allclose(tn.Embedder.load(tmp_path).embed(texts), mean_vectors(tmp_path, texts, 10), atol=2e-6)
