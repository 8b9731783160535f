"""The networks whose training steps are timed, in the functions that Tenuto and PyTorch share."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

Loss = Callable[[], Any]


class Networks:
    """Each network is its loss on one random batch."""

    def __init__(self, xp: Any) -> None:
        self.xp, self.random = xp, np.random.default_rng(0)
        self.parameters: list[Any] = []

    def normal(self, *shape: int, scale: float = 1) -> Any:
        return self.xp.load(self.random.standard_normal(shape, np.float32) * np.float32(scale))

    def classes(self, count: int, *shape: int) -> Any:
        return self.xp.load(self.random.integers(count, size=shape))

    def weight(self, *shape: int) -> Any:
        self.parameters.append(self.normal(*shape, scale=math.prod(shape[1:]) ** -0.5).requires_grad_())
        return self.parameters[-1]

    def layer(self, outputs: int, *inputs: int) -> tuple[Any, Any]:
        return self.weight(outputs, *inputs), self.weight(outputs)

    def module(self, module: Any) -> Any:
        """Gives it the same weights in either library."""
        for parameter in module.parameters():
            parameter.detach().copy_(self.normal(*parameter.shape, scale=0.5 * parameter.shape[-1] ** -0.5))
        self.parameters += module.to(self.normal(1).device).parameters()
        return module

    def mlp(self, batch: int, *widths: int) -> Loss:
        functional = self.xp.nn.functional
        x, labels = self.normal(batch, widths[0]), self.classes(widths[-1], batch)
        layers = [self.layer(outputs, inputs) for inputs, outputs in pairwise(widths)]

        def loss() -> Any:
            hidden = functional.linear(x, *layers[0])
            for layer in layers[1:]:
                hidden = functional.linear(functional.relu(hidden), *layer)
            return functional.cross_entropy(hidden, labels)

        return loss

    def cnn(self, batch: int, side: int, *channels: int) -> Loss:
        functional = self.xp.nn.functional
        x, labels = self.normal(batch, channels[0], side, side), self.classes(20, batch)
        layers = [self.layer(outputs, inputs, 3, 3) for inputs, outputs in pairwise(channels)]
        head = self.layer(20, channels[-1] * (side >> len(layers)) ** 2)

        def loss() -> Any:
            hidden = x
            for layer in layers:
                hidden = functional.relu(functional.max_pool2d(functional.conv2d(hidden, *layer, padding=1), 2))
            return functional.cross_entropy(functional.linear(hidden.flatten(1), *head), labels)

        return loss

    def unit(self, inputs: int, outputs: int, size: int, stride: int) -> Callable[[Any], Any]:
        """A convolution and its batch norm."""
        functional = self.xp.nn.functional
        weight, norm = self.weight(outputs, inputs, size, size), self.layer(outputs)
        return lambda x: functional.batch_norm(
            functional.conv2d(x, weight, None, stride, size // 2), None, None, *norm, True
        )

    def resnet18(self, batch: int, side: int) -> Loss:
        functional = self.xp.nn.functional
        x, labels = self.normal(batch, 3, side, side), self.classes(1000, batch)
        stem, head = self.unit(3, 64, 7, 2), self.layer(1000, 512)
        blocks = []
        for inputs, outputs in pairwise([64, 64, 64, 128, 128, 256, 256, 512, 512]):
            stride = outputs // inputs
            shortcut = self.unit(inputs, outputs, 1, stride) if stride > 1 else lambda x: x
            blocks.append((self.unit(inputs, outputs, 3, stride), self.unit(outputs, outputs, 3, 1), shortcut))

        def loss() -> Any:
            hidden = functional.max_pool2d(functional.relu(stem(x)), 3, 2, 1)
            for first, second, shortcut in blocks:
                hidden = functional.relu(second(functional.relu(first(hidden))) + shortcut(hidden))
            return functional.cross_entropy(functional.linear(hidden.mean((2, 3)), *head), labels)

        return loss

    def unet(self, batch: int, side: int, *channels: int) -> Loss:
        """Two units at each size, with bilinear upsampling."""
        functional = self.xp.nn.functional
        x, labels = self.normal(batch, 3, side, side), self.classes(4, batch, side, side)

        def level(inputs: int, outputs: int) -> Callable[[Any], Any]:
            first, second = self.unit(inputs, outputs, 3, 1), self.unit(outputs, outputs, 3, 1)
            return lambda x: functional.relu(second(functional.relu(first(x))))

        stem, head = level(3, channels[0]), self.layer(4, channels[0], 1, 1)
        downs = [level(narrow, wide) for narrow, wide in pairwise(channels)]
        ups = [level(narrow + wide, narrow) for wide, narrow in pairwise(reversed(channels))]

        def loss() -> Any:
            skips = [stem(x)]
            for down in downs:
                skips.append(down(functional.max_pool2d(skips[-1], 2)))
            hidden = skips.pop()
            for up in ups:
                doubled = functional.interpolate(hidden, None, 2, "bilinear", True)
                hidden = up(self.xp.cat([skips.pop(), doubled], 1))
            return functional.cross_entropy(functional.conv2d(hidden, *head), labels)

        return loss

    def block(self, width: int, heads: int) -> Callable[[Any], Any]:
        functional = self.xp.nn.functional
        norms = [(self.weight(width), self.weight(width)) for _ in range(2)]
        mixing, joining = self.layer(3 * width, width), self.layer(width, width)
        widening, narrowing = self.layer(4 * width, width), self.layer(width, 4 * width)

        def forward(x: Any) -> Any:
            mixed = functional.linear(functional.layer_norm(x, (width,), *norms[0]), *mixing)
            parts = mixed.reshape(*x.shape[:2], 3, heads, -1).permute(2, 0, 3, 1, 4).unbind(0)
            attended = functional.scaled_dot_product_attention(*parts, is_causal=True)
            x = x + functional.linear(attended.transpose(1, 2).flatten(2), *joining)
            wide = functional.linear(functional.layer_norm(x, (width,), *norms[1]), *widening)
            return x + functional.linear(functional.gelu(wide), *narrowing)

        return forward

    def transformer(self, batch: int, tokens: int, width: int, depth: int, words: int) -> Loss:
        functional = self.xp.nn.functional
        text, following = self.classes(words, batch, tokens), self.classes(words, batch * tokens)
        table, head = self.weight(words, width), self.weight(words, width)
        blocks = [self.block(width, heads=width // 48) for _ in range(depth)]

        def loss() -> Any:
            x = functional.embedding(text, table)
            for block in blocks:
                x = block(x)
            return functional.cross_entropy(functional.linear(x, head).flatten(0, 1), following)

        return loss

    def recurrent(self, kind: str, batch: int, steps: int, width: int, *options: Any, is_packed: bool = False) -> Loss:
        """The options are the layer's, after its sizes. Packed sequences have from half of the steps to all."""
        rnn, x = self.xp.nn.utils.rnn, self.normal(steps, batch, width)
        layer = self.module(getattr(self.xp.nn, kind)(width, width, *options))
        lengths = self.random.integers(steps // 2, steps + 1, batch).tolist()
        if not is_packed:
            return lambda: layer(x)[0].square().mean()
        return lambda: (
            rnn.pad_packed_sequence(layer(rnn.pack_padded_sequence(x, lengths, False, False))[0])[0].square().mean()
        )

    def cell(self, kind: str, batch: int, steps: int, width: int) -> Loss:
        cell, inputs = self.module(getattr(self.xp.nn, kind)(width, width)), self.normal(steps, batch, width).unbind(0)

        def loss() -> Any:
            state: Any = None
            for x in inputs:
                state = cell(x, state)
            return (state[0] if kind == "LSTMCell" else state).square().mean()

        return loss

    def encoder_layer(self, batch: int, tokens: int, width: int) -> Loss:
        layer = self.module(self.xp.nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, batch_first=True))
        x = self.normal(batch, tokens, width)
        return lambda: layer(x).square().mean()

    def gpt2_small(self, batch: int, tokens: int) -> Loss:
        """With the vocabulary padded to a multiple of 64, as is usual."""
        functional, width, words = self.xp.nn.functional, 768, 50304
        text, following = self.classes(words, batch, tokens), self.classes(words, batch * tokens)
        table, positions, norm = self.weight(words, width), self.weight(tokens, width), self.layer(width)
        blocks = [self.block(width, heads=12) for _ in range(12)]

        def loss() -> Any:
            x = functional.embedding(text, table) + positions
            for block in blocks:
                x = block(x)
            x = functional.layer_norm(x, (width,), *norm)
            return functional.cross_entropy(functional.linear(x, table).flatten(0, 1), following)

        return loss


def training_step(networks: Networks, network: str, compile_loss: Callable[[Loss], Loss] = lambda loss: loss) -> Loss:
    """A step of AdamW for a network such as "mlp(8, 20, 5)". It returns the loss."""
    loss_of = compile_loss(eval(f"networks.{network}", {"networks": networks}))
    optimizer = networks.xp.optim.AdamW(networks.parameters, lr=1e-5)

    def step() -> Any:
        loss = loss_of()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return step
