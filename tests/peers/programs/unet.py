"""A U-Net that finds discs in noisy images, trained on cross entropy and the Dice loss."""

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn


class DoubleConv(nn.Sequential):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, padding_mode="reflect", bias=False),
            nn.InstanceNorm2d(outputs, affine=True),
            nn.LeakyReLU(0.1, inplace=True),
            nn.Conv2d(outputs, outputs, kernel_size=3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )


class Up(nn.Module):
    def __init__(self, inputs: int, outputs: int, bilinear: bool) -> None:
        super().__init__()
        if bilinear:
            self.up = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)
        else:
            self.up = nn.ConvTranspose2d(inputs, inputs, kernel_size=2, stride=2)
        self.conv = DoubleConv(inputs + outputs, outputs)

    def forward(self, x: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        x = self.up(x)
        dy, dx = skip.size(2) - x.size(2), skip.size()[3] - x.size()[3]
        x = F.pad(x, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])
        return self.conv(torch.cat([skip, x], dim=1))


class UNet(nn.Module):
    def __init__(self, channels: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.stem = DoubleConv(channels, 8)
        self.downs = nn.ModuleList([nn.Sequential(nn.MaxPool2d(2), DoubleConv(n, 2 * n)) for n in (8, 16)])
        self.dropout = nn.Dropout2d(dropout, inplace=True)
        self.ups = nn.ModuleList([Up(32, 16, bilinear=False), Up(16, 8, bilinear=True)])
        self.head = nn.Conv2d(8, classes, kernel_size=1)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = [self.stem(x)]
        for down in self.downs:
            skips.append(down(skips[-1]))
        x = self.dropout(skips.pop())
        for up in self.ups:
            x = up(x, skips.pop())
        return self.head(x)


def dice_loss(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    predicted = F.softmax(logits, dim=1)
    wanted = F.one_hot(masks, logits.shape[1]).permute(0, 3, 1, 2).float()
    shared = (predicted * wanted).sum(dim=(-1, -2))
    return 1 - ((2 * shared + 1e-6) / (predicted.sum(dim=(-1, -2)) + wanted.sum(dim=(-1, -2)) + 1e-6)).mean()


def batch(random: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    y, x = np.mgrid[:45, :45]
    discs = np.stack([np.hypot(y - cy, x - cx) < 12 for cy, cx in random.uniform(10, 35, (4, 2))])
    images = torch.from_numpy(discs[:, None] + random.normal(0, 0.7, (4, 3, 45, 45))).float()
    images = F.interpolate(images, size=(22, 22), mode="bicubic", antialias=True, align_corners=False)
    masks = F.interpolate(torch.from_numpy(discs).unsqueeze(1).to(torch.uint8), size=images.shape[-2:], mode="nearest")
    # The same small turn for both.
    turn = torch.tensor([[0.9783, -0.2071, 0.0137], [0.2071, 0.9783, 0.0219]]).expand(4, -1, -1)
    grid = F.affine_grid(turn, images.size(), align_corners=False)
    images = F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    masks = F.grid_sample(masks.float(), grid, mode="nearest", padding_mode="reflection", align_corners=False)
    return images, masks.squeeze(1).long()


def build() -> nn.Module:
    torch.manual_seed(0)
    return UNet(3, 2).to(torch.device("cpu"))


def train(model: nn.Module) -> list[float]:
    random, losses = np.random.default_rng(0), []
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9, weight_decay=1e-4)
    criterion = nn.CrossEntropyLoss()
    model.train()
    for _ in range(6):
        images, masks = batch(random)
        logits = model(images)
        loss = criterion(logits, masks) + dice_loss(logits, masks)
        optimizer.zero_grad(set_to_none=True)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    model.eval()
    with torch.inference_mode():
        images, masks = batch(random)
        return [*losses, criterion(model(images), masks).item()]
