"""A convolutional variational autoencoder of images of bars."""

import numpy as np
import torch
from torch import nn, optim
from torch.nn import functional as F  # noqa: N812


class VAE(nn.Module):
    def __init__(self, latent: int = 6) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.PixelUnshuffle(2),
            nn.Conv2d(4, 16, 3, stride=2, padding=1),
            nn.GroupNorm(4, 16),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(16 * 4 * 4, 2 * latent),
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, 16 * 4 * 4),
            nn.Unflatten(1, (16, 4, 4)),
            nn.Upsample(scale_factor=2),
            nn.Conv2d(16, 16, 3, padding="same", padding_mode="replicate"),
            nn.ReLU(True),
            nn.Conv2d(16, 4, 1),
            nn.PixelShuffle(2),
            nn.Sigmoid(),
        )
        self.apply(self.initialize)

    @staticmethod
    def initialize(module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            module.weight.data.normal_(0.0, 0.05)
            nn.init.zeros_(module.bias)

    def forward(self, x: torch.Tensor, noise: torch.Tensor | None = None) -> tuple[torch.Tensor, ...]:
        mean, log_variance = torch.chunk(self.encoder(x), 2, dim=1)
        log_variance = torch.clamp(log_variance, -30.0, 20.0)
        std = torch.exp(0.5 * log_variance)
        z = mean + std * (torch.randn_like(std) if noise is None else noise.type_as(std))
        return self.decoder(z), mean, log_variance


def elbo_loss(x: torch.Tensor, made: torch.Tensor, mean: torch.Tensor, log_variance: torch.Tensor) -> torch.Tensor:
    error = F.binary_cross_entropy(made.view(-1, 256), x.view(-1, 256), reduction="sum")
    divergence = -0.5 * torch.sum(1 + log_variance - mean.pow(2) - log_variance.exp())
    return (error + divergence) / len(x)


def build() -> nn.Module:
    torch.manual_seed(0)
    return VAE()


def train(model: nn.Module) -> list[float]:
    random, losses = np.random.default_rng(0), []
    bars = torch.from_numpy(random.random((48, 1, 4, 1)) < 0.3).float()
    images = bars.repeat_interleave(4, dim=2).expand(-1, -1, -1, 16).contiguous()
    optimizer = optim.Adam(model.parameters(), lr=2e-2)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=4)
    for _ in range(4):
        for x in images.split(16):
            optimizer.zero_grad()
            # NumPy's noise is the same in any library.
            loss = elbo_loss(x, *model(x, torch.from_numpy(random.normal(size=(len(x), 6)))))
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        scheduler.step()
    with torch.no_grad():
        samples = model.decoder(torch.randn(8, 6, generator=torch.Generator().manual_seed(1))).cpu()
        assert samples.shape == model(images[:8])[0].shape
    return losses
