"""Language models beside transformers, tokenizers and llama.cpp.

The models come from Hugging Face, or from the folder that TENUTO_MODELS names. TENUTO_TEMPLATES may name a folder of
further chat templates, such as llama.cpp's models/templates.
"""

import functools
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import tenuto as tn
from tests.support.embedders import write_json
from tests.support.hub import folder_of
from tests.support.language_models import TOKENIZER, TOKENS, convert, generate, write_scripted
from tests.support.language_samples import CONFIGS, MESSAGES, RENDERINGS

GPT2, LLAMA = MODELS = ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
PROMPT = "The capital of France is Paris. The capital of Italy is Rome. The capital of Germany is"
TEXTS = [
    "Héllo, naïve café! Ünïcödé, e\u0301 and İstanbul",
    "🎻 and 👩‍👩‍👧 in 🇫🇷, 日本語のテキスト, русский, ٣٤٥",
    "a  b   c    \t\td \n\n\n e\r\n     ",
    "I'll say it's 1234567.89, DON'T you've <|endoftext|>x<|im_start|>user\n<|im_end|> ",
    " " * 300 + "=" * 300,
]
PARTS = [*"aeEtsT019'.,!-_$ \t\n\r\x0b\x00\x1c\x7f\x85\xa0²é߷\u0301\u2003\u2028\u200b字🎻", "  ", " the", "ll", "ing"]
TEXTS += ["".join(random.Random(seed).choices(PARTS, k=40)) for seed in range(500)]
LLAMA_WORD = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
TURNS = [
    ("system", " Be brief.\n"),
    ("user", "\n" + TEXTS[1]),
    ("assistant", "<think>\nHm\n</think>\n\nSo. "),
    ("user", ""),
]
TURNS = [{"role": role, "content": content} for role, content in TURNS]
CHATS = [TURNS, TURNS[1:], TURNS[:2], TURNS[1:2], TURNS[1:3], [*TURNS[1:3], {"role": "tool", "content": 'a"\n'}]]
TEMPLATES = sorted(Path(os.environ.get("TENUTO_TEMPLATES", os.devnull)).glob("*.jinja"))


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    yield functools.cache(
        lambda name, recipe: convert(folder_of(name), folder / f"{Path(name).name}-{recipe}.gguf", recipe)
    )
    shutil.rmtree(folder)


def llama_cpp(name, *arguments):
    program = shutil.which(name, path=Path(sys.executable).parent) or name
    result = subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, input=b"")
    return result.stdout.decode(errors="replace")


def check_tokens(path, tokenizer):
    ours, expected = tn.Tokenizer.load(path), [each.ids for each in tokenizer.encode_batch(TEXTS)]
    assert list(map(ours.encode, TEXTS)) == expected
    assert list(map(ours.decode, expected)) == tokenizer.decode_batch(expected)


def check_model(sources, model, ids, count):
    """The logits after the ids, and `count` greedy tokens."""
    with torch.no_grad():
        whole = model.eval().generate(torch.tensor([ids]), do_sample=False, max_new_tokens=count, eos_token_id=None)
        expected = model(whole).logits[0].numpy()
    for source in sources:
        ours = tn.LanguageModel.load(source)
        error = np.abs(np.asarray(ours.logits(whole[0].tolist())) - expected).max()
        print(f"{source.name}: largest difference {error:.1e}")
        assert error < 1e-3
        stream = ours.stream(ids, max_tokens=count, temperature=0, ignore_end=True)
        list(stream)
        assert stream.ids == whole[0, len(ids) :].tolist()


@pytest.mark.parametrize("name", MODELS)
def test_tokens_are_those_of_the_models_own_tokenizer(file_of, name):
    check_tokens(file_of(name, "F32"), tokenizers.Tokenizer.from_file(str(folder_of(name) / "tokenizer.json")))


@pytest.mark.parametrize("name", MODELS)
def test_logits_and_greedy_text_are_those_of_transformers(file_of, name):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder_of(name), dtype=torch.float32)
    ids = tn.Tokenizer.load(folder_of(name)).encode(TEXTS[0] + TEXTS[1] + PROMPT)
    check_model([folder_of(name), file_of(name, "F32")], model, ids, 24)


def trained_tokenizer(family):
    """One of the kind that the family has."""
    steps, decoders, special = tokenizers.pre_tokenizers, tokenizers.decoders, ["<s>"]
    if family == "gemma3_text":
        tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>", byte_fallback=True))
        tokenizer.normalizer = tokenizers.normalizers.Replace(" ", "▁")
        tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
        special += ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
    else:
        word = LLAMA_WORD if family == "llama" else LLAMA_WORD.replace("{1,3}", "")
        tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=family == "llama"))
        tokenizer.pre_tokenizer = steps.Sequence(
            [steps.Split(tokenizers.Regex(word), "isolated"), steps.ByteLevel(False, use_regex=False)]
        )
        tokenizer.decoder = decoders.ByteLevel()
    alphabet = steps.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=1200, special_tokens=special, initial_alphabet=alphabet)
    tokenizer.train_from_iterator([text.replace("\0", "") for text in TEXTS], trainer)  # llama.cpp stops at a NUL
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    description = json.loads(tokenizer.to_str())
    del description["added_tokens"][2:]  # the bytes are ordinary tokens
    return tokenizers.Tokenizer.from_str(json.dumps(description))


@pytest.mark.parametrize("family", CONFIGS)
def test_a_small_random_checkpoint_of_each_family(family, tmp_path):
    torch.manual_seed(0)
    settings = {"vocab_size": 1216, "bos_token_id": 0, "eos_token_id": 1215, "initializer_range": 0.2}
    config = transformers.AutoConfig.for_model(family, **CONFIGS[family], **settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():  # or the norms and the biases would all be alike
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path, max_shard_size="300KB")
    tokenizer = trained_tokenizer(family)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    path = convert(tmp_path, tmp_path / "model.gguf", "F32")
    check_model([tmp_path, path], model, list(range(100)), 40)
    if family != "gemma3_text":  # whose merges SentencePiece's scores cannot express, as it was not trained by that
        check_tokens(path, tokenizer)
    options = ["-p", "the aeEts", "-n", 12, "--temp", 0, "-no-cnv", "-ctk", "f32", "-ctv", "f32", "-fa", "off"]
    ours = generate(path, "--prompt", "the aeEts", "--tokens", 12, "--temperature", 0, "--cache", "float32")
    assert llama_cpp("llama-completion", "-m", path, *options).split() == ours.replace("\0", "").split()


def test_smollms_chat_is_that_of_transformers(file_of):
    # AutoTokenizer would give it GPT-2's steps, without the one for digits that its tokenizer.json has.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder_of(LLAMA))
    for source in (folder_of(LLAMA), file_of(LLAMA, "F32")):
        model = tn.LanguageModel.load(source)
        for messages in CHATS:
            assert (
                model.encode_chat(messages)
                == tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids
            )
        assert "Paris" in model.chat([{"role": "user", "content": "What is the capital of France?"}], temperature=0)


@pytest.fixture
def their_prompt(tmp_path):
    write_json(tmp_path / "theirs.json", TOKENIZER)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "theirs.json"), eos_token=TOKENS[-1])
    return functools.partial(tokenizer.apply_chat_template, add_generation_prompt=True, tokenize=False)


def test_the_suites_renderings_are_jinjas(their_prompt):
    assert {template: their_prompt(MESSAGES, chat_template=template) for template in RENDERINGS} == RENDERINGS


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_a_published_template_gives_the_same_prompt_or_an_error(path, their_prompt, tmp_path):
    folder = write_scripted(tmp_path, np.eye(len(TOKENS)), template=path.read_text())
    try:
        model = tn.LanguageModel.load(folder)
    except tn.FileFormatError as error:
        pytest.skip(str(error).partition("not supported: ")[2])
    for messages in CHATS:
        for options in ({}, {"enable_thinking": False}, {"enable_thinking": True}):
            try:
                ids = model.encode_chat(messages, **options)
            except tn.Error:
                if "Qwen-" in path.stem or "meta-llama" in path.stem:
                    raise
                continue
            expected = their_prompt(messages, chat_template=path.read_text(), **options)
            assert model.tokenizer.decode(ids, skip_special_tokens=False) == expected


@pytest.mark.parametrize("recipe", ["Q8_0", "Q4_K_M"])
def test_we_and_llama_cpp_get_sense_from_a_file_of_ours(file_of, recipe):
    path = file_of(LLAMA, recipe)
    assert generate(path, "--prompt", PROMPT, "--tokens", 2, "--temperature", 0) == f"{PROMPT} Berlin.\n"
    options = ["-p", PROMPT, "-n", 2, "--temp", 0, "-no-cnv", "-c", 256]
    assert llama_cpp("llama-completion", "-m", path, *options).strip() == f"{PROMPT} Berlin."


def test_llama_cpp_continues_as_we_do_with_gpt2(file_of):
    path, options = file_of(GPT2, "F32"), ["-p", PROMPT, "-n", 12, "--temp", 0, "-no-cnv"]
    ours = generate(path, "--prompt", PROMPT, "--tokens", 12, "--temperature", 0)
    assert llama_cpp("llama-completion", "-m", path, *options).strip() == ours.strip()


def test_a_file_that_llama_cpp_has_split(file_of, tmp_path):
    llama_cpp("llama-gguf-split", "--split-max-tensors", 100, file_of(LLAMA, "Q8_0"), tmp_path / "part")
    assert (
        generate(min(tmp_path.iterdir()), "--prompt", PROMPT, "--tokens", 2, "--temperature", 0)
        == f"{PROMPT} Berlin.\n"
    )


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("recipe", ["Q8_0", "Q4_0", "Q4_K_S", "Q4_K_M", "Q5_K_S", "Q5_K_M"])
def test_llama_quantize_chooses_the_same_types_and_we_run_its_file(file_of, name, recipe, tmp_path):
    ours, theirs = file_of(name, recipe), tmp_path / "theirs.gguf"
    llama_cpp("llama-quantize", file_of(name, "F32"), theirs, recipe)
    types = [{name: each.dtype for name, each in tn.load(path).items()} for path in (ours, theirs)]
    assert types[0] == types[1]

    ids = tn.Tokenizer.load(theirs).encode(PROMPT)
    exact, rounded = (
        torch.tensor(np.asarray(tn.LanguageModel.load(path).logits(ids))[7:-1]).log_softmax(-1)
        for path in (file_of(name, "F32"), theirs)
    )
    divergence = (exact.exp() * (exact - rounded)).sum(-1).mean()
    print(f"{ours.name}: divergence {divergence:.4f}")
    assert divergence < (0.02 if recipe == "Q8_0" else 0.5)
    theirs.unlink()
