"""Fine-tunes a model of Llama's form, such as SmolLM2-135M, on any text, with LoRA over quantized weights."""

import argparse
import json
import sys
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from progress import Progress

import tenuto as tn
from tenuto import Tensor, nn
from tenuto.nn import functional
from tenuto.optim import AdamW, lr_scheduler

SAVING_STEPS = 50
# The settings that this program has no code for, with the values that it assumes.
ASSUMED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "rope_scaling": None,
    "attention_bias": False,
    "mlp_bias": False,
}


class Base:
    """The pretrained model's settings, and its frozen weights."""

    def __init__(self, folder: Path, dtype: str, device: str) -> None:
        self.settings: dict[str, Any] = json.loads((folder / "config.json").read_text())
        for name, assumed in ASSUMED.items():
            if self.settings.get(name, assumed) != assumed:
                sys.exit(f"{folder}: its {name} is {self.settings[name]}, and this program takes only {assumed}")
        stored = tn.load(folder / "model.safetensors", mmap=True)
        self.weights: dict[str, Tensor] = {
            key.removeprefix("model.").removesuffix(".weight"): x.astype(dtype if x.ndim == 2 else "float32").to(device)
            for key, x in stored.items()
        }

    def norm(self, key: str, x: Tensor) -> Tensor:
        return functional.rms_norm(x, x.shape[-1:], self.weights[key], self.settings["rms_norm_eps"])


class Adapted(nn.Module):
    """A frozen layer, plus a product of low rank that starts as 0."""

    def __init__(self, base: Base, key: str, rank: int) -> None:
        outputs, inputs = base.weights[key].shape
        self.base, self.key = base, key
        self.down = nn.Parameter(tn.randn(rank, inputs) / inputs**0.5)
        self.up = nn.Parameter(tn.zeros(outputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        change = functional.linear(functional.linear(x, self.down), self.up)
        return functional.linear(x, self.base.weights[self.key]) + change


class Block(nn.Module):
    def __init__(self, base: Base, key: str, rank: int) -> None:
        self.base, self.key = base, key
        self.q, self.k, self.v, self.o = (Adapted(base, f"{key}.self_attn.{name}_proj", rank) for name in "qkvo")
        self.gate, self.up, self.down = (Adapted(base, f"{key}.mlp.{x}_proj", rank) for x in ("gate", "up", "down"))

    def attend(self, x: Tensor) -> Tensor:
        settings, (batch, tokens, width) = self.base.settings, x.shape
        head = settings.get("head_dim") or width // settings["num_attention_heads"]
        q, k, v = (layer(x).view(batch, tokens, -1, head).transpose(1, 2) for layer in (self.q, self.k, self.v))
        q, k = (tn.rotary_embedding(each, base=settings["rope_theta"]) for each in (q, k))
        heads = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        mixed: Tensor = self.o(heads.transpose(1, 2).reshape(batch, tokens, -1))
        return mixed

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attend(self.base.norm(f"{self.key}.input_layernorm", x))
        h = self.base.norm(f"{self.key}.post_attention_layernorm", x)
        x = x + self.down(functional.silu(self.gate(h)) * self.up(h))
        return x


class Llama(nn.Module):
    """Only the adapters are its parts, so they are all that is trained and saved."""

    def __init__(self, base: Base, rank: int) -> None:
        self.base = base
        depth = base.settings["num_hidden_layers"]
        self.layers = nn.Sequential(*(Block(base, f"layers.{i}", rank) for i in range(depth)))

    def forward(self, ids: Tensor) -> Tensor:
        table = self.base.weights["embed_tokens"]
        x = self.base.norm("norm", self.layers(functional.embedding(ids, table)))
        return functional.linear(x, self.base.weights.get("lm_head", table))


@tn.no_grad()
def write(model: Llama, ids: Tensor, count: int) -> Tensor:
    """Adds the likeliest token each time."""
    for _ in range(count):
        ids = tn.concat([ids, model(ids[None])[0, -1:].argmax(1)])
    return ids


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder with config.json, model.safetensors and tokenizer.json")
    parser.add_argument("text", type=Path)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--context", type=int, default=128, help="the tokens in each example")
    parser.add_argument("--rank", type=int, default=8)
    parser.add_argument("--lr", type=float, default=1e-3)
    parser.add_argument("--weights", default="q8_0", help="the dtype of the frozen matrices")
    parser.add_argument("--write", type=int, default=40, help="how many tokens to write afterwards")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--curve", type=Path, default="loss.svg")
    parser.add_argument("--checkpoint", type=Path, help=f"resumed if it exists, and saved every {SAVING_STEPS} steps")
    options = parser.parse_args()

    tokenizer, context = tn.Tokenizer.load(options.model), options.context
    text = options.text.read_text(encoding="utf-8", errors="replace")
    ids = tn.tensor(tokenizer.encode(text, truncation=False), dtype=tn.int64, device=options.device)
    used = (len(ids) - 1) // context * context
    if used < options.batch * context:
        sys.exit(f"{options.text}: it takes more than {options.batch * context} tokens to make a batch")
    examples = [ids[:used].view(-1, context), ids[1 : used + 1].view(-1, context)]
    batches = nn.Batches(examples, options.batch, drop_last=True)

    tn.manual_seed(1)
    model = Llama(Base(options.model, options.weights, options.device), options.rank).to(options.device)
    optimizer = AdamW(model.parameters(), lr=options.lr)
    warm_up = lr_scheduler.LinearLR(optimizer, 0.1, 1, 10)
    if options.checkpoint and options.checkpoint.exists():
        batches.step = nn.load_checkpoint(options.checkpoint, model, optimizer, counters=["step"])["step"]

    progress = Progress(batches.step, options.steps)
    for inputs, targets in islice(chain.from_iterable(repeat(batches)), max(options.steps - batches.step, 0)):
        loss = functional.cross_entropy(model(inputs).flatten(0, 1), targets.view(-1))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        warm_up.step()
        progress.add(loss.item())
        if options.checkpoint and (batches.step % SAVING_STEPS == 0 or batches.step == options.steps):
            nn.save_checkpoint(options.checkpoint, model, optimizer, step=batches.step)

    progress.draw(options.curve)
    print(tokenizer.decode(write(model, ids[:8], options.write)))


if __name__ == "__main__":
    main()
