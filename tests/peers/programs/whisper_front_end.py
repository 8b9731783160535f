"""A log-mel spectrogram and an encoder's stem, as Whisper has them, which learn to tell four notes apart."""

import math

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

RATE, N_FFT, HOP, BANDS, SAMPLES, WIDTH = 16000, 400, 160, 20, 8000, 32


def mel_filters(device) -> Tensor:
    edges = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + RATE / 1400), BANDS + 2) / 2595) - 1)
    bins = np.fft.rfftfreq(N_FFT, 1 / RATE)
    return (
        torch.from_numpy(np.stack([np.interp(bins, edges[i : i + 3], [0, 1, 0]) for i in range(BANDS)]))
        .float()
        .to(device)
    )


def log_mel(audio) -> Tensor:
    if not torch.is_tensor(audio):
        audio = torch.from_numpy(audio)
    audio = F.pad(audio, (0, SAMPLES - audio.size(-1)))
    spectrum = torch.stft(audio, N_FFT, HOP, window=torch.hann_window(N_FFT).to(audio.device), return_complex=True)
    levels = torch.clamp(mel_filters(audio.device) @ spectrum[..., :-1].abs() ** 2, min=1e-10).log10()
    return (torch.maximum(levels, levels.max() - 8.0) + 4.0) / 4.0


def positions(length: int) -> Tensor:
    rates = torch.exp(torch.arange(0, WIDTH, 2, dtype=torch.float) * (-math.log(10000.0) / WIDTH))
    angles = torch.arange(length).unsqueeze(1) * rates[np.newaxis, :]
    return torch.cat([angles.sin(), angles.cos()], dim=1)


class Float32LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.float()).type(x.dtype)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv1d(BANDS, WIDTH, kernel_size=3, padding=1)
        self.conv2 = nn.Conv1d(WIDTH, WIDTH, kernel_size=3, stride=2, padding=1)
        self.register_buffer("positions", positions(SAMPLES // HOP // 2))
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 64, 0.0, activation=F.gelu, batch_first=True, norm_first=True)
        self.blocks = nn.TransformerEncoder(layer, 2, norm=Float32LayerNorm(WIDTH), enable_nested_tensor=False)
        self.register_parameter("notes", nn.Parameter(torch.randn(4, WIDTH)))

    def forward(self, mel: Tensor) -> Tensor:
        x = F.gelu(self.conv2(F.gelu(self.conv1(mel)))).permute(0, 2, 1)
        x = self.blocks((x + self.positions).to(x.dtype)).mean(dim=1)
        return 10 * F.normalize(x, dim=-1) @ F.normalize(self.notes, dim=-1).T


def build():
    torch.manual_seed(3)
    return Encoder().float()


def train(model):
    draw, losses = np.random.default_rng(0), []
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    for _ in range(20):
        notes = draw.integers(4, size=8)
        audio = np.sin(np.outer(220 * 2.0**notes, np.arange(7000)) * 2 * np.pi / RATE) + draw.normal(0, 0.1, (8, 7000))
        loss = F.cross_entropy(model(log_mel(audio.astype(np.float32))), torch.from_numpy(notes))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(float(loss.detach().cpu().numpy()))
    return losses
