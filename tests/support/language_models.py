"""Small language models with random weights, and their architectures written plainly in NumPy."""

import subprocess
from pathlib import Path

import numpy as np

from tests.support.embedders import write_json, write_weights
from tests.support.language_samples import CHATML, CONFIGS, CONTEXT, DEPTH, EPS, HEADS, HIDDEN, LLAMA3, WIDTH
from tests.support.vocabularies import added, numbered, step

ROOT = Path(__file__).parents[2]
VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN_BYTES = [byte for byte in range(256) if byte not in VISIBLE]
BYTES = [chr(byte if byte in VISIBLE else 256 + HIDDEN_BYTES.index(byte)) for byte in range(256)]
MERGES = ["h e", "Ġ t", "t h", "Ġt he", "Ġ Ġ", "1 2", "Ã ©", "' s"]
TOKENS = [*BYTES, *(merge.replace(" ", "") for merge in MERGES), "<|start|>", "<|end|>"]
START, END = len(TOKENS) - 2, len(TOKENS) - 1
SPELLING = step("ByteLevel", add_prefix_space=False, trim_offsets=True)
TOKENIZER = {
    "pre_tokenizer": SPELLING,
    "decoder": SPELLING,
    "added_tokens": [added(TOKENS[START], id=START), added(TOKENS[END], id=END)],
    "model": step("BPE", vocab=numbered(TOKENS[:START]), merges=MERGES),
}


def attention(query, key, value, scale, window=CONTEXT):
    query, key, value = (each.swapaxes(0, 1).repeat(HEADS // each.shape[1], 0) for each in (query, key, value))
    weights = np.triu(np.tril(np.exp(query @ key.mT * scale)), 1 - window)
    return (weights / weights.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(query.shape[1], -1)


def gelu(x):
    return x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))


def gpt2(w, ids):
    def norm(name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPS)
        return x * w(f"{name}.weight", WIDTH) + w(f"{name}.bias", WIDTH)

    def linear(name, x, size):
        return x @ w(f"{name}.weight", x.shape[-1], size) + w(f"{name}.bias", size)

    table = w("wte.weight", len(TOKENS), WIDTH)
    x = table[ids] + w("wpe.weight", CONTEXT, WIDTH)[: len(ids)]
    for layer in (f"h.{number}" for number in range(DEPTH)):
        h = linear(f"{layer}.attn.c_attn", norm(f"{layer}.ln_1", x), 3 * WIDTH).reshape(len(ids), 3, HEADS, -1)
        x = x + linear(f"{layer}.attn.c_proj", attention(*h.swapaxes(0, 1), (WIDTH / HEADS) ** -0.5), WIDTH)
        x = x + linear(
            f"{layer}.mlp.c_proj", gelu(linear(f"{layer}.mlp.c_fc", norm(f"{layer}.ln_2", x), HIDDEN)), WIDTH
        )
    return norm("ln_f", x) @ table.T


def llama_or_kin(family, w, ids):
    is_gemma, head = family == "gemma3_text", CONFIGS[family].get("head_dim", WIDTH // HEADS)

    def norm(name, x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPS) * (w(f"{name}.weight", x.shape[-1]) + is_gemma)

    def linear(name, x, size, has_bias=False):
        return x @ w(f"{name}.weight", size, x.shape[-1]).T + (w(f"{name}.bias", size) if has_bias else 0)

    def heads(name, x, count):
        x = linear(f"{name}_proj", x, count * head, family == "qwen2").reshape(-1, count, head)
        return norm(f"{name}_norm", x) if name[-1] != "v" and "head_dim" in CONFIGS[family] else x

    def turned(x, slides):
        speeds = (50.0 if slides else 500.0) ** (-np.arange(0, head, 2) / head) / (8 if is_gemma and not slides else 1)
        if family == "llama":
            share = np.interp(LLAMA3["original_max_position_embeddings"] * speeds / (2 * np.pi), [1, 4], [0, 1])
            speeds *= share + (1 - share) / LLAMA3["factor"]
        pairs = (x[..., : head // 2] + 1j * x[..., head // 2 :]) * np.exp(
            1j * np.arange(len(ids))[:, None, None] * speeds
        )
        return np.concatenate([pairs.real, pairs.imag], -1)

    table = w("model.embed_tokens.weight", len(TOKENS), WIDTH)
    x = table[ids] * (WIDTH**0.5 if is_gemma else 1)
    for number in range(DEPTH):
        layer, slides = f"model.layers.{number}", is_gemma and number == 0
        h = norm(f"{layer}.input_layernorm", x)
        query, key, value = (heads(f"{layer}.self_attn.{n}", h, HEADS if n == "q" else 2) for n in "qkv")
        scale = (20 if is_gemma else head) ** -0.5
        h = attention(turned(query, slides), turned(key, slides), value, scale, 5 if slides else CONTEXT)
        h = linear(f"{layer}.self_attn.o_proj", h, WIDTH)
        x = x + (norm(f"{layer}.post_attention_layernorm", h) if is_gemma else h)
        h = norm(f"{layer}.{'pre_feedforward' if is_gemma else 'post_attention'}_layernorm", x)
        gate, up = (linear(f"{layer}.mlp.{name}_proj", h, HIDDEN) for name in ("gate", "up"))
        h = linear(f"{layer}.mlp.down_proj", (gelu(gate) if is_gemma else gate / (1 + np.exp(-gate))) * up, WIDTH)
        x = x + (norm(f"{layer}.post_feedforward_layernorm", h) if is_gemma else h)
    x = norm("model.norm", x)
    return x @ table.T if family in ("qwen2", "gemma3_text") else linear("lm_head", x, len(TOKENS))


def write_folder(folder, config, weights, tokenizer=TOKENIZER, template=CHATML):
    write_json(folder / "config.json", {"vocab_size": len(TOKENS), "bos_token_id": START, "eos_token_id": END} | config)
    write_json(folder / "tokenizer.json", tokenizer)
    write_json(folder / "tokenizer_config.json", {"eos_token": {"content": TOKENS[END]}, "chat_template": template})
    write_weights(folder / "model.safetensors", weights)
    return folder


class Tiny:
    """A Hugging Face folder, whose weights are drawn as the reference first asks for them."""

    def __init__(self, family, folder):
        self.family, self.weights, self.random = family, {}, np.random.default_rng(1)
        self.config = {"model_type": family} | CONFIGS[family]
        self.logits([0])
        self.folder = write_folder(folder, self.config, self.weights)

    def weight(self, name, *shape):
        if name not in self.weights:
            self.weights[name] = self.random.normal(0, 0.1 if len(shape) > 1 else 0.7, shape).astype(np.float32)
        return self.weights[name].astype(np.float64)

    def logits(self, ids):
        return gpt2(self.weight, ids) if self.family == "gpt2" else llama_or_kin(self.family, self.weight, ids)


def write_scripted(folder, table, **options):
    """A model whose logits depend only on the last token: they are its row of the table."""
    size = len(table)
    sizes = {"hidden_size": size, "head_dim": 2, "intermediate_size": 1, "num_attention_heads": 1, "rms_norm_eps": 0}
    shapes = {"q": (2, size), "k": (2, size), "v": (2, size), "o": (size, 2)}
    layer = {f"self_attn.{name}_proj": shape for name, shape in shapes.items()}
    layer |= {"mlp.gate_proj": (1, size), "mlp.up_proj": (1, size), "mlp.down_proj": (size, 1)}
    layer |= {"input_layernorm": size, "post_attention_layernorm": size}
    weights = {f"layers.0.{name}": np.zeros(shape) for name, shape in layer.items()}
    weights |= {"embed_tokens": np.eye(size), "norm": np.full(size, size**-0.5), "lm_head": table.T}
    config = {"model_type": "llama", "vocab_size": size, "num_hidden_layers": 1, **sizes}
    weights = {f"{name}.weight": array.astype(np.float32) for name, array in weights.items()}
    return write_folder(folder, config, weights, **options)


def perl(script, *arguments):
    return subprocess.run(["perl", ROOT / script, *map(str, arguments)], capture_output=True, encoding="utf-8")


def output_of(script, *arguments):
    result = perl(script, *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def convert(folder, path, recipe, *options):
    output_of("examples/perl/convert.pl", folder, path, "--type", recipe, *options)
    return path


def generate(model, *options):
    return output_of("examples/perl/generate.pl", model, *options)
