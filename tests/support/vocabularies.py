"""Small tokenizers of each kind. Run with a folder, it fills that with them as seeds for fuzzing."""

import base64
import itertools
import json
import struct
import sys
from pathlib import Path


def step(type, **fields):
    return {"type": type, **fields}


def added(content, special=True, **fields):
    plain = {"id": 0, "single_word": False, "lstrip": False, "rstrip": False, "normalized": not special}
    return {"content": content, "special": special, **plain, **fields}


def numbered(tokens):
    return {token: i for i, token in enumerate(tokens)}


def template(before, after, ids):
    def item(kind, name):
        return {kind: {"id": name, "type_id": 0}}

    single = [*(item("SpecialToken", each) for each in before), item("Sequence", "A")]
    single += [item("SpecialToken", each) for each in after]
    special = {each: {"id": each, "ids": [ids[each]], "tokens": [each]} for each in (*before, *after)}
    return step("TemplateProcessing", single=single, pair=[*single, item("Sequence", "B")], special_tokens=special)


def charsmap(replacements):
    """SentencePiece's double-array trie, and the replacements after it."""
    units, bases, texts = {0: 0}, {0}, bytearray()

    def place(position, prefix):
        keys = [key.encode() for key in replacements if key.encode().startswith(prefix)]
        labels = {(key + b"\0")[len(prefix)] for key in keys}
        base = next(b for b in itertools.count() if b not in bases and not any(b ^ each in units for each in labels))
        bases.add(base)
        units[position] |= (position ^ base) << 10 | (0 in labels) << 8
        units.update({base ^ label: label or 1 << 31 | len(texts) for label in labels})
        if 0 in labels:
            texts.extend(replacements[prefix.decode()].encode() + b"\0")
        for label in sorted(labels - {0}):
            place(base ^ label, prefix + bytes([label]))

    place(0, b"")
    return struct.pack("<257I", 1024, *(units.get(i, 0) for i in range(256))) + texts


WORD_PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "cat", "##s", "cafe", "a", "dog", "##a", ",", "!", "中", "do"]
BYTE_MERGES = ["Ġ c", "a t", "Ġc at", "Ã ©", "Ġ Ġ", "1 2", "< s", "<s >"]
BYTES = [*"cats12'Ġ<>ĊÃ©", *(merge.replace(" ", "") for merge in BYTE_MERGES)]
PIECE_MERGES = ["a t", "▁ c", "▁c at", "▁ ▁"]
PIECES = ["<unk>", "<s>", "</s>", "<0xC3>", "<0xA9>", *"▁cats", *(merge.replace(" ", "") for merge in PIECE_MERGES)]
UNIGRAMS = {"<pad>": 0, "</s>": 0, "<unk>": 0, "▁": -2, "▁cat": -5, "▁ca": -3, "ts": -3, "fi": -4, "é": -4}
UNIGRAMS |= dict.fromkeys("cats</>", -6.5)
CHARSMAP = charsmap({"ﬁ": "fi", "e\u0301": "é", "\t": " ", "\x01": ""})


def word_piece(**changes):
    vocabulary = numbered(WORD_PIECES)
    settings = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 10}
    return {
        "added_tokens": [added(token) for token in WORD_PIECES[:4]],
        "normalizer": step("BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True),
        "pre_tokenizer": step("BertPreTokenizer"),
        "post_processor": template(["[CLS]"], ["[SEP]"], vocabulary),
        "decoder": step("WordPiece", prefix="##", cleanup=True),
        "model": step("WordPiece", vocab=vocabulary, **settings),
    } | changes


def byte_level(**changes):
    spelling = step("ByteLevel", add_prefix_space=False, trim_offsets=True)
    model = step("BPE", vocab=numbered(BYTES), merges=[merge.split() for merge in BYTE_MERGES])
    return {"added_tokens": [added("<s>")], "pre_tokenizer": spelling, "decoder": spelling, "model": model} | changes


def sentence_piece(**changes):
    def replace(old, new):
        return step("Replace", pattern={"String": old}, content=new)

    decoders = [replace("▁", " "), step("ByteFallback"), step("Fuse"), step("Strip", content=" ", start=1, stop=0)]
    settings = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    return {
        "added_tokens": [added(token) for token in PIECES[:3]],
        "normalizer": step("Sequence", normalizers=[step("Prepend", prepend="▁"), replace(" ", "▁")]),
        "post_processor": template(["<s>"], [], numbered(PIECES)),
        "decoder": step("Sequence", decoders=decoders),
        "model": step("BPE", vocab=numbered(PIECES), merges=PIECE_MERGES, **settings),
    } | changes


def unigram(**changes):
    metaspace = step("Metaspace", replacement="▁", add_prefix_space=True)
    return {
        "added_tokens": [added(token) for token in list(UNIGRAMS)[:3]],
        "normalizer": step("Precompiled", precompiled_charsmap=base64.b64encode(CHARSMAP).decode()),
        "pre_tokenizer": step("Sequence", pretokenizers=[step("WhitespaceSplit"), metaspace]),
        "post_processor": template([], ["</s>"], numbered(UNIGRAMS)),
        "decoder": metaspace,
        "model": step("Unigram", unk_id=2, vocab=list(UNIGRAMS.items())),
    } | changes


KINDS = [word_piece, byte_level, sentence_piece, unigram]


def as_json(description):
    return json.dumps(description, ensure_ascii=False, separators=(",", ":")).encode()


def gguf_value(value):
    """Its type, and its bytes."""
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, bytes):
        return 9, struct.pack("<IQ", 0, len(value)) + value
    if isinstance(value, list):
        kinds, items = zip(*map(gguf_value, value), strict=True)
        return 9, struct.pack("<IQ", kinds[0], len(items)) + b"".join(items)
    kind, form = {bool: (7, "?"), int: (5, "<i"), float: (6, "<f")}[type(value)]
    return kind, struct.pack(form, value)


def as_gguf(keys):
    entries = [(gguf_value(f"tokenizer.ggml.{key}")[1], *gguf_value(value)) for key, value in keys.items()]
    listed = b"".join(key + struct.pack("<I", kind) + value for key, kind, value in entries)
    return struct.pack("<4sIQQ", b"GGUF", 3, 0, len(keys)) + listed


def typed(tokens, special):
    return {"tokens": list(tokens), "token_type": [3 if token in special else 1 for token in tokens]}


def marked(piece):
    return piece if piece[0] == "[" else piece[2:] if piece[:2] == "##" else "▁" + piece


# The same four, as GGUF has them.
GGUF = {
    word_piece: typed(list(map(marked, WORD_PIECES)), WORD_PIECES[:4])
    | {"model": "bert", "unknown_token_id": 1, "cls_token_id": 2, "seperator_token_id": 3},
    byte_level: typed(BYTES, ["<s>"]) | {"model": "gpt2", "pre": "gpt-2", "merges": BYTE_MERGES},
    sentence_piece: typed(PIECES, PIECES[:3]) | {"model": "llama", "scores": [-float(i) for i in range(len(PIECES))]},
    unigram: typed(UNIGRAMS, list(UNIGRAMS)[:3])
    | {"model": "t5", "scores": list(map(float, UNIGRAMS.values())), "precompiled_charsmap": CHARSMAP}
    | {"add_space_prefix": True, "remove_extra_whitespaces": True},
}

NORMALIZERS = [
    *map(step, ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel")),
    step("Strip", strip_left=True, strip_right=False),
    step("Strip", strip_left=False, strip_right=True),
    step("Prepend", prepend="c"),
    step("Replace", pattern={"Regex": r" {2,}|\p{Han}"}, content=" "),
    step("Replace", pattern={"Regex": r"a*"}, content="t"),
    step("BertNormalizer", clean_text=True, handle_chinese_chars=False, strip_accents=True, lowercase=False),
]
BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
EXPRESSIONS = [r"\s", r"[^(\s|[.,!])]+", r"\w+$", r"t*", r"(?i:'S)|\h{2}|\u4e2d|\W"]
PRE_TOKENIZERS = [
    *map(step, ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")),
    step("CharDelimiterSplit", delimiter="a"),
    step("ByteLevel", add_prefix_space=True, trim_offsets=True, use_regex=False),
    *(step("Digits", individual_digits=each) for each in (False, True)),
    *(step("Punctuation", behavior=each) for each in BEHAVIORS),
    *(step("Metaspace", replacement="▁", prepend_scheme=each, split=each != "first") for each in ("first", "never")),
    *(
        step("Split", pattern=pattern, behavior=behavior, invert=inverts)
        for pattern in [{"String": "at"}, *({"Regex": each} for each in EXPRESSIONS)]
        for behavior in BEHAVIORS
        for inverts in (False, True)
    ),
]

if __name__ == "__main__":
    samples = [as_json(kind()) for kind in KINDS] + [as_gguf(keys) for keys in GGUF.values()]
    samples += [as_json(sentence_piece(normalizer=each)) for each in NORMALIZERS]
    samples += [as_json(byte_level(pre_tokenizer=each)) for each in PRE_TOKENIZERS]
    samples += [as_json(word_piece(truncation={"max_length": 4}, padding={"strategy": {"Fixed": 6}, "pad_id": 0}))]
    for number, sample in enumerate(samples):
        Path(sys.argv[1], str(number)).write_bytes(sample)
