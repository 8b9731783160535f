"""A small GPT that learns a line of text by its characters, and then continues it."""

import math

import torch
import torch.nn as nn
from torch.nn import functional as F  # noqa: N812

TEXT = "the cello holds the note while the violins go on. " * 20
CHARACTERS = sorted(set(TEXT))
CONTEXT, WIDTH, HEADS = 16, 32, 4
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class SelfAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.drop = nn.Dropout(0.0)
        self.register_buffer("earlier", torch.tril(torch.ones(CONTEXT, CONTEXT)).view(1, 1, CONTEXT, CONTEXT))

    def forward(self, x):
        batch, tokens, width = x.size()
        q, k, v = (each.view(batch, tokens, HEADS, -1).transpose(1, 2) for each in self.mix(x).split(width, dim=2))
        scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        scores = scores.masked_fill(self.earlier[:, :, :tokens, :tokens] == 0, float("-inf"))
        y = self.drop(F.softmax(scores.float(), dim=-1).type_as(scores)) @ v
        return self.out(y.transpose(1, 2).contiguous().view(batch, tokens, width))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.attention, self.norm2 = nn.LayerNorm(WIDTH), SelfAttention(), nn.LayerNorm(WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(approximate="tanh"), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(len(CHARACTERS), WIDTH)
        self.places = nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.ModuleList([Block() for _ in range(2)])
        self.norm = nn.LayerNorm(WIDTH)
        self.apply(self.initialize)

    def initialize(self, module):
        if isinstance(module, (nn.Linear, nn.Embedding)):
            torch.nn.init.normal_(module.weight, mean=0.0, std=0.02)
        if isinstance(getattr(module, "bias", None), nn.Parameter):
            module.bias.data.zero_()

    def forward(self, ids: torch.Tensor):
        x = self.words(ids) + self.places(torch.arange(0, ids.size(1), dtype=torch.long, device=ids.device))
        for block in self.blocks:
            x = block(x)
        return self.norm(x) @ self.words.weight.t()

    @torch.no_grad()
    def generate(self, ids, count, temperature, top_k):
        for _ in range(count):
            logits = self(ids[:, -CONTEXT:])[:, -1, :] / temperature
            best, _ = torch.topk(logits, min(top_k, logits.size(-1)))
            logits[logits < best[:, [-1]]] = -float("inf")
            ids = torch.cat((ids, torch.multinomial(F.softmax(logits, dim=-1), num_samples=1)), dim=1)
        return ids


def build():
    torch.manual_seed(1)
    return GPT().to(device)


def train(model):
    data = torch.tensor([CHARACTERS.index(each) for each in TEXT], dtype=torch.long)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=5e-3, betas=(0.9, 0.95), fused=True)
    losses = []
    for step in range(60):
        for group in optimizer.param_groups:
            group["lr"] = 5e-3 * min(1, (step + 1) / 5)
        starts = torch.arange(12) * 13 + step
        x = torch.stack([data[i : i + CONTEXT] for i in starts]).to(device, non_blocking=True)
        y = torch.stack([data[i + 1 : i + CONTEXT + 1] for i in starts]).to(device, non_blocking=True)
        with torch.amp.autocast(device_type=device.type, dtype=torch.bfloat16, enabled=x.is_cuda):
            logits = model(x)
            loss = F.cross_entropy(logits.view(-1, logits.size(-1)), y.view(-1), ignore_index=-1)
        optimizer.zero_grad(set_to_none=True)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())

    model.eval()
    sample = model.generate(data[None, :8].to(device), 5, temperature=0.1, top_k=3)
    assert "".join(CHARACTERS[i] for i in sample[0].tolist()) == "the cello hol"
    return losses
