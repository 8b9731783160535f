"""convert.pl and generate.pl beside transformers, tokenizers and llama.cpp.

The models come from Hugging Face, or from the folder that TENUTO_MODELS names.
"""

import functools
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
from tests.support.hub import folder_of
from tests.support.language_models import ask, convert, generate, logits_after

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


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    yield functools.cache(
        lambda name, recipe: convert(folder_of(name), folder / f"{Path(name).name}-{recipe}.gguf", recipe)
    )
    shutil.rmtree(folder)


def llama_cpp(name, *arguments):
    program = shutil.which(name, path=Path(sys.executable).parent) or name
    return subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, text=True, input="").stdout


def check_tokens(path, tokenizer):
    expected = [each.ids for each in tokenizer.encode_batch(TEXTS)]
    assert ask(path, "encode", texts=TEXTS) == expected
    assert ["".join(pieces) for pieces in ask(path, "decode", ids=expected)] == tokenizer.decode_batch(expected)


def check_logits(path, model, ids):
    ends = [len(ids) // 2, *range(len(ids) - 4, len(ids) + 1)]
    with torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0, np.array(ends) - 1].numpy()
    error = np.abs(logits_after(path, ids, ends) - expected).max()
    print(f"{path.name}: largest difference {error:.1e}")
    assert error < 1e-3


@pytest.mark.parametrize("name", MODELS)
def test_tokens_are_those_of_the_models_own_tokenizer(file_of, name):
    check_tokens(file_of(name, "F32"), tokenizers.Tokenizer.from_file(str(folder_of(name) / "tokenizer.json")))


@pytest.mark.parametrize("name", MODELS)
def test_float32_logits_are_pytorchs(file_of, name):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder_of(name), dtype=torch.float32)
    [ids] = ask(file_of(name, "F32"), "encode", texts=[PROMPT + TEXTS[0] + TEXTS[1]])
    check_logits(file_of(name, "F32"), model, ids)


def test_a_small_model_with_llama_3s_tokenizer_and_rotary_scaling(tmp_path):
    steps = tokenizers.pre_tokenizers
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=True))
    tokenizer.pre_tokenizer = steps.Sequence(
        [steps.Split(tokenizers.Regex(LLAMA_WORD), "isolated"), steps.ByteLevel(False, use_regex=False)]
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=1500, special_tokens=["<s>"], initial_alphabet=steps.ByteLevel.alphabet()
    )
    tokenizer.train_from_iterator(TEXTS, trainer)
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    torch.manual_seed(0)
    scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
    config = transformers.LlamaConfig(
        **{"vocab_size": 1536, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "bos_token_id": 0},
        **{"num_attention_heads": 4, "num_key_value_heads": 1, "head_dim": 32, "initializer_range": 0.2},
        rope_scaling={"rope_type": "llama3", "rope_theta": 5e5, **scaling},
    )
    model = transformers.LlamaForCausalLM(config)
    model.save_pretrained(tmp_path, max_shard_size="300KB")
    path = convert(tmp_path, tmp_path / "model.gguf", "F32")
    check_tokens(path, tokenizer)
    check_logits(path, model, list(range(100)))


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


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("recipe", ["Q8_0", "Q4_0", "Q4_K_S", "Q4_K_M", "Q5_K_S", "Q5_K_M"])
def test_llama_quantize_chooses_the_same_types_and_we_run_its_file(file_of, name, recipe, tmp_path):
    ours, theirs = file_of(name, recipe), tmp_path / "theirs.gguf"
    llama_cpp("llama-quantize", file_of(name, "F32"), theirs, recipe)
    types = [{name: each.dtype for name, each in tn.load(path).items()} for path in (ours, theirs)]
    assert types[0] == types[1]

    [ids] = ask(theirs, "encode", texts=[PROMPT])
    exact, rounded = (
        torch.tensor(logits_after(path, ids, list(range(8, len(ids))))).log_softmax(-1)
        for path in (file_of(name, "F32"), theirs)
    )
    divergence = (exact.exp() * (exact - rounded)).sum(-1).mean()
    print(f"{ours.name}: divergence {divergence:.4f}")
    assert divergence < (0.02 if recipe == "Q8_0" else 0.5)
    theirs.unlink()
