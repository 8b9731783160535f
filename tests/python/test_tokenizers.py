"""Tokenizers, on small vocabularies. tests/peers compares every step, and real ones, with the tokenizers package."""

import itertools
import json
import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

import tenuto as tn
from tests.support.vocabularies import (
    BYTES,
    GGUF,
    KINDS,
    added,
    as_gguf,
    as_json,
    byte_level,
    numbered,
    sentence_piece,
    step,
    unigram,
    word_piece,
)


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else as_json(content))
        return tn.Tokenizer.load(tmp_path / "file")

    return load


def tokens(tokenizer, text, **options):
    return " ".join(map(tokenizer.id_to_token, tokenizer.encode(text, **options)))


def spelling_bytes(**steps):
    """It has a token for each byte, so decoding shows what the steps made of a text."""
    model = step("BPE", vocab=numbered(f"<0x{byte:02X}>" for byte in range(256)), merges=[], byte_fallback=True)
    return {"model": model, "decoder": step("ByteFallback"), **steps}


CASES = [
    (word_piece, "The CATS,\u00a0Ca\0fé中!", "[CLS] the cat ##s , cafe 中 ! [SEP]", "the cats, cafe 中!"),
    (word_piece, "dogs dogx a[SEP]", "[CLS] dog ##s [UNK] a [SEP] [SEP]", "dogs a"),
    (word_piece, "", "[CLS] [SEP]", ""),
    (byte_level, "cats   caté's\n12<s>", "c at s ĠĠ Ġcat Ã© ' s Ċ 12 <s>", "cats   caté's\n12"),
    (sentence_piece, "cats   é中中</s>at", "<s> ▁cat s ▁▁ ▁ <0xC3> <0xA9> <unk> </s> ▁ at", "cats   é at"),
    (unigram, " cats\tcat  ﬁ\x01e\u0301 中中t", "▁ca ts ▁cat ▁ fi é ▁ <unk> t </s>", "cats cat fié t"),
]


@pytest.mark.parametrize(("kind", "text", "expected", "decoded"), CASES)
@pytest.mark.parametrize("is_gguf", [False, True])
def test_each_kind_from_each_format(load, kind, text, expected, decoded, is_gguf):
    tokenizer = load(as_gguf(GGUF[kind]) if is_gguf else kind())
    for _ in range(2):  # the second time, it remembers the words
        assert tokens(tokenizer, text) == expected
    assert tokenizer.decode(tokenizer.encode(text)) == decoded


@pytest.mark.parametrize("kind", KINDS)
def test_plain_text_cannot_spell_a_special_token(load, kind):
    description = kind()
    tokenizer = load(description)
    for special in (each["content"] for each in description["added_tokens"] if "unk" not in each["content"].lower()):
        for text in (special, f"a {special}{special}"):
            assert tokenizer.token_to_id(special) in tokenizer.encode(text, add_special_tokens=False)
            plain = tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
            assert plain
            assert tokenizer.token_to_id(special) not in plain


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_nor_can_merges_or_a_normalizer_make_one(load, ignore_merges):
    description = byte_level(pre_tokenizer=None, normalizer=step("NFKC"))
    description["model"]["ignore_merges"] = ignore_merges
    tokenizer = load(description)
    assert tokens(tokenizer, "\uff1cs>") == "<s>"
    assert tokens(tokenizer, "\uff1cs>", split_special_tokens=True) == "<s >"


def test_added_tokens_take_new_ids_and_are_found_as_they_ask(load):
    listed = [added("<l>", lstrip=True), added("<r>", rstrip=True), added("<r>>"), added("<l>", lstrip=True)]
    listed += [added("TAT", special=False, single_word=True)]
    tokenizer = load(byte_level(added_tokens=listed, normalizer=step("Lowercase")))
    assert (len(tokenizer), tokenizer.token_to_id("TAT")) == (len(BYTES) + 4, len(BYTES) + 3)
    assert tokens(tokenizer, "a  <l> a<r>\n a<r>>") == "a <l> Ġ a <r> a <r>>"
    assert tokens(tokenizer, "Tat tats", split_special_tokens=True) == "TAT Ġ t at s"


def test_word_piece_gives_up_on_a_long_word(load):
    assert (
        tokens(load(word_piece()), "a" * 10 + " " + "a" * 11, add_special_tokens=False) == "a" + " ##a" * 9 + " [UNK]"
    )


def test_bpe_with_a_suffix(load):
    model = step("BPE", vocab=numbered(["a", "a</w>", "aa</w>"]), merges=["a a</w>"], end_of_word_suffix="</w>")
    tokenizer = load({"model": model, "pre_tokenizer": step("Whitespace"), "decoder": step("BPEDecoder")})
    assert tokens(tokenizer, "aaa a") == "a aa</w> a</w>"
    assert tokenizer.decode(tokenizer.encode("aaa a")) == "aaa a"


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_the_normal_forms_are_unicodes(load, form):
    tokenizer = load(spelling_bytes(normalizer=step(form)))
    # Characters of Unicode 3.2 have the same forms in every later version.
    known = [each for each in map(chr, range(0x20000)) if unicodedata.ucd_3_2_0.category(each) not in ("Cn", "Cs")]
    parts = [each for each in known if unicodedata.combining(each)] + [*"aeoAᄒ\u1161\u11ab하\u0b47\u0b3e"] * 20
    for text in ("".join(known), "".join(random.Random(0).choices(parts, k=20000)), "a" + "\u0301\u0323" * 50000):
        assert tokenizer.decode(tokenizer.encode(text)) == unicodedata.normalize(form, text)


@pytest.mark.parametrize(
    ("behavior", "words"),
    [
        ("Removed", "a|b"),
        ("Isolated", "a|,|,|b|,"),
        ("MergedWithPrevious", "a,|,|b,"),
        ("MergedWithNext", "a|,|,b|,"),
        ("Contiguous", "a|,,|b|,"),
    ],
)
def test_a_split_keeps_its_matches_as_it_is_told(load, behavior, words):
    steps = [step("Split", pattern={"String": ","}, behavior=behavior), step("Metaspace", replacement="|")]
    tokenizer = load(spelling_bytes(pre_tokenizer=step("Sequence", pretokenizers=steps)))
    assert tokenizer.decode(tokenizer.encode("a,,b,")) == "|" + words


@pytest.mark.parametrize(
    ("expression", "text", "expected"),
    [
        (r"\s", "a\u180e\u2003", "a\u180e-"),
        (r"[^a[bc]]", "abcd]", "abc--"),
        (r"\p{Han}", "中。", "-。"),
        (r"\h\u00e9$", "fé\ngé", "-\ngé"),
        (r"(?:a|b)+", "ab" * 50000, "-"),
    ],
    ids=range(5),
)
def test_patterns_mean_what_they_do_to_oniguruma(load, expression, text, expected):
    tokenizer = load(spelling_bytes(normalizer=step("Replace", pattern={"Regex": expression}, content="-")))
    assert tokenizer.decode(tokenizer.encode(text)) == expected


def test_bytes_that_make_no_character_are_decoded_as_python_does(load):
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = iter(range(256, 512))
    alphabet = [chr(byte if byte in visible else next(hidden)) for byte in range(256)]
    tokenizer = load(byte_level(added_tokens=[], model=step("BPE", vocab=numbered(alphabet), merges=[])))
    data = bytes(range(256)) + bytes(
        itertools.chain(*itertools.product(b"a\x80\x90\xa0\xc2\xe0\xed\xf0\xf4", repeat=4))
    )
    assert tokenizer.decode(list(data)) == data.decode(errors="replace")


def test_truncation_follows_the_file_unless_told_otherwise(load):
    text, tokenizer = "the cat a dog", load(word_piece(truncation={"max_length": 4}))
    assert tokens(tokenizer, text) == "[CLS] the cat [SEP]"
    assert tokens(tokenizer, text, add_special_tokens=False) == text
    assert tokens(tokenizer, text, max_length=3) == "[CLS] the [SEP]"
    assert tokens(tokenizer, text, truncation=False) == f"[CLS] {text} [SEP]"
    assert tokens(load(word_piece(truncation={"max_length": 4, "direction": "Left"})), text) == "[CLS] a dog [SEP]"
    for options in ({"max_length": 1}, {"max_length": 0}, {"max_length": -1}, {"max_length": 5, "truncation": False}):
        with pytest.raises(tn.ArgumentError, match="max_length"):
            tokenizer.encode(text, **options)


@pytest.mark.parametrize(
    ("padding", "ids"),
    [
        (None, [[2, 5, 6, 3], [2, 3, 0, 0]]),
        ({"pad_id": 1, "strategy": {"Fixed": 5}}, [[2, 5, 6, 3, 1], [2, 3, 1, 1, 1]]),
        ({"pad_id": 1, "direction": "Left", "pad_to_multiple_of": 3}, [[1, 1, 2, 5, 6, 3], [1, 1, 1, 1, 2, 3]]),
    ],
)
def test_only_a_batch_is_padded(load, padding, ids):
    tokenizer = load(word_piece(padding=padding))
    padded, mask = tokenizer.encode_batch(["cats", ""])
    assert (padded.dtype, mask.dtype) == (tn.int64, tn.int64)
    assert (padded.tolist(), mask.tolist()) == (ids, [[int(each > 1) for each in row] for row in ids])
    assert tokenizer.encode("") == [2, 3]
    assert tokenizer.encode_batch([])[0].shape[0] == 0


def test_threads_share_one(load):
    tokenizer = load(sentence_piece())
    texts = ["".join(random.Random(seed).choices("cats é", k=50)) for seed in range(2000)]
    expected = [tokenizer.encode(text) for text in texts]
    with ThreadPoolExecutor(4) as pool:
        for ids, mask in pool.map(tokenizer.encode_batch, [texts] * 8):
            assert [row[:count] for row, count in zip(ids.tolist(), mask.sum(1).tolist(), strict=True)] == expected


def test_a_file_as_an_editor_saves_it(load):
    saved = json.dumps(unigram(), indent="\t").replace("\n", "\r\n")
    assert tokens(load(saved.encode("utf-8-sig")), "cats") == "▁ca ts </s>"
    with pytest.raises(tn.FileFormatError, match="UTF-16"):
        load(saved.encode("utf-16"))


def test_one_error_lists_all_that_is_unsupported(load):
    description = {
        "normalizer": step("Sequence", normalizers=[step("Soundex"), step("NFC"), step("Soundex")]),
        "pre_tokenizer": step("Split", pattern={"Regex": "a{1,2}+"}, behavior="Sideways"),
        "decoder": step("CTC"),
        "post_processor": step("Rhyme"),
        "model": step("WordLevel", vocab={"a": 0}),
    }
    with pytest.raises(tn.FileFormatError, match=r"^load_tokenizer: .*file: not supported: ") as raised:
        load(description)
    for name in ("Soundex", "a{1,2}+", "Sideways", "CTC", "Rhyme", "WordLevel"):
        assert str(raised.value).count(f'"{name}"') == 1


def with_model(kind, **changes):
    return kind(model=kind()["model"] | changes)


FAULTS = [
    (b"", "is empty"),
    (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    (b"[PAD]\n[UNK]\n", "neither a tokenizer.json nor GGUF"),
    (as_json(word_piece())[:-20], "invalid JSON"),
    (b'{"model":' + b"[" * 100, "nests more than 32 deep"),
    ({"hidden_size": 8}, 'no "model"'),
    (with_model(word_piece, vocab={"a": 2**30}), "far beyond"),
    (with_model(word_piece, vocab={"a": 0.5}), "whole number"),
    (with_model(word_piece, vocab={"a" * 5000: 0}), "longer than 4096"),
    (with_model(word_piece, vocab={"a": 0}) | {"added_tokens": []}, "no token has that id"),
    (with_model(byte_level, merges=["c c"]), "merge 0 needs a token"),
    (with_model(byte_level, dropout=0.1), "not supported: BPE with dropout"),
    (with_model(unigram, vocab=[["a", float("nan")]], unk_id=0), "token 0 is NaN"),
    (with_model(unigram, vocab=[["a"]]), "not a token and its score"),
    (unigram(normalizer=step("Precompiled", precompiled_charsmap="AAAB")), "charsmap is damaged"),
    (unigram(normalizer=step("Sequence", normalizers=[step("NFC")] * 33)), "more than 32 steps"),
    (word_piece(padding={"pad_id": 0, "strategy": {"Fixed": 2**30}}), "pads to more than"),
    (as_gguf({"model": "gpt2"}), "no vocabulary"),
    (as_gguf(GGUF[byte_level] | {"pre": "other"}), 'not supported: the pre-tokenizer "other"'),
    (as_gguf(GGUF[sentence_piece] | {"scores": [1.0]}), "one float32 for each token"),
    (as_gguf(GGUF[sentence_piece] | {"bos_token_id": 99}), "bos_token_id is 99"),
]


@pytest.mark.parametrize(("content", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_faulty_file_is_refused_with_the_cause(load, content, cause):
    with pytest.raises(tn.FileFormatError, match=cause):
        load(content)


def test_a_file_cannot_make_a_text_explode_or_take_for_ever(load):
    doubling = step("Replace", pattern={"String": "a"}, content="aaaa")
    with pytest.raises(tn.ArgumentError, match="grows to hundreds of times"):
        load(byte_level(normalizer=step("Sequence", normalizers=[doubling] * 32))).encode("a")
    tokenizer = load(byte_level(pre_tokenizer=step("Split", pattern={"Regex": "(a+)+$"})))
    with pytest.raises(tn.ArgumentError, match=r"text 1: .* too many steps"):
        tokenizer.encode_batch(["a", "a" * 60 + "t"])
    assert tokens(tokenizer, "at") == "at"


def test_wrong_arguments(load):
    tokenizer = load(word_piece())
    for call, argument, error, cause in [
        (tokenizer.encode, b"a", tn.DTypeError, "expected a string"),
        (tokenizer.encode, "\ud800", tn.ArgumentError, "surrogate"),
        (tokenizer.encode_batch, "a", tn.DTypeError, "not one string"),
        (tokenizer.encode_batch, ["a", None], tn.DTypeError, "expected a string"),
        (tokenizer.decode, [99], tn.OutOfRangeError, "no token has the id 99"),
        (tokenizer.decode, [1.5], tn.DTypeError, "have to be integers"),
        (tokenizer.decode, [[1]], tn.ShapeError, "a vector"),
        (tokenizer.id_to_token, -1, tn.OutOfRangeError, "no token has the id -1"),
        (tokenizer.token_to_id, "ca", tn.OutOfRangeError, 'no token "ca"'),
    ]:
        with pytest.raises(error, match=cause):
            call(argument)
