"""What the benchmark times. A case is an expression over arrays a, b and so on, with `xp` the library's namespace.

`F` is its nn.functional.
"""

from dataclasses import dataclass

Shape = tuple[int, ...]
OPERANDS = "abcd"
DEFINITE = "s = a @ a.mT + a.shape[-1] * xp.eye(a.shape[-1], dtype=a.dtype)"
CORNERS = "k = F.max_pool2d(F.interpolate(a, None, 2), 2, return_indices=True)[1]"


@dataclass(frozen=True)
class Case:
    group: str
    expression: str
    shapes: tuple[Shape, ...]
    dtype: str = "float32"
    needs_gradients: bool = False
    positions: Shape = ()  # the shape of i, which holds random positions along the first axis of a
    equation: str = ""
    setup: str = ""  # a statement that makes further operands

    @property
    def has_products(self) -> bool:
        return self.group in ("contract", "train") or "@" in self.expression or "conv" in self.expression

    def suits(self, library: str) -> bool:
        """Whether to offer it to the library, which may still refuse it."""
        if library == "tblis":
            return self.group == "contract" and len(self.shapes) == 2
        return self.group == "fused" or library != "inductor"

    @property
    def name(self) -> str:
        if self.group == "train":
            return self.expression
        if self.equation:
            return f"{self.equation} {self.dtype}"
        shapes = ", ".join("x".join(map(str, shape)) for shape in self.shapes)
        return f"{self.expression.replace('xp.', '').replace('F.', '')}: {shapes}" + (
            f" {self.dtype}" if self.dtype != "float32" else ""
        )


def case(group: str, expression: str, *shapes: Shape, dtype: str = "float32", setup: str = "") -> Case:
    return Case(group, expression, shapes, dtype, setup=setup)


def both_ways(group: str, expression: str, *shapes: Shape, setup: str = "") -> list[Case]:
    return [Case(group, expression, shapes, needs_gradients=each, setup=setup) for each in (False, True)]


def contraction(equation: str, size: int, dtype: str = "float32", **sizes: int) -> Case:
    """The result is made row-major, which the peers would otherwise leave to whatever reads it."""
    terms = equation.split("->")[0].split(",")
    shapes = tuple(tuple(sizes.get(label, size) for label in term) for term in terms)
    return Case(
        "contract", f"xp.einsum('{equation}', {', '.join(OPERANDS[: len(terms)])})", shapes, dtype, equation=equation
    )


CASES = [
    case("overhead", "a + b", (6,), (6,)),
    case("overhead", "a / 3", (2, 3)),
    case("overhead", "xp.exp(a)", (10,)),
    case("overhead", "xp.sum(a, 1)", (3, 5)),
    case("overhead", "a[1:, ::2]", (6, 6)),
    case("overhead", "a @ b", (5, 7), (7, 3)),
    case("elementwise", "a * b", (300, 300), (300, 300)),
    case("elementwise", "a * b", (3000, 5000), (3000, 5000)),
    case("elementwise", "a - b", (3000, 700), (3000, 1)),
    case("elementwise", "a + b", (300000, 5), (5,)),
    case("elementwise", "a + b", (1000, 1500), (1500,), dtype="int16"),
    case("elementwise", "a.T * b", (1500, 1000), (1000, 1500)),
    case("elementwise", "a[::2] + a[1::2]", (3000000,)),
    case("elementwise", "a * b", (700000,), (700000,), dtype="complex64"),
    case("elementwise", "a * b", (2000000,), (2000000,), dtype="float16"),
    case("elementwise", "xp.log(xp.abs(a))", (700000,)),
    case("elementwise", "xp.exp(a)", (700000,), dtype="float64"),
    case("elementwise", "xp.tanh(a)", (700000,)),
    case("reduce", "xp.sum(a)", (5000000,)),
    case("reduce", "xp.sum(a, 0)", (3000, 1000)),
    case("reduce", "xp.sum(a, 0)", (1000000, 3)),
    case("reduce", "xp.mean(a, 1)", (40000, 50), dtype="float64"),
    case("reduce", "xp.sum(a, (0, 2))", (64, 100, 400)),
    case("reduce", "xp.max(a, 1)", (3000, 700)),
    case("reduce", "xp.argmax(a, 0)", (700, 3000)),
    case("reduce", "xp.softmax(a, 1)", (1500, 700)),
    case("reduce", "xp.softmax(a, 1)", (50000, 10)),
    case("scan", "xp.cumsum(a, 0)", (5000000,)),
    case("scan", "xp.cumsum(a, 0)", (3000, 1000)),
    case("scan", "xp.cumsum(a, 1)", (200000, 12)),
    case("order", "xp.argsort(a, 0)", (1000000,), dtype="float64"),
    case("order", "xp.argsort(a, 1)", (5000, 200), dtype="float64"),
    case("order", "xp.topk(a, 10, 1)[0]", (64, 50000)),
    case("order", "xp.searchsorted(xp.cumsum(xp.abs(a), 0), b * 40000)", (100000,), (500000,), dtype="float64"),
    Case("gather", "a[i]", ((30000, 256),), positions=(10000,)),
    Case("gather", "a[i]", ((3000000,),), positions=(1000000,)),
    case("matmul", "a @ b", (50, 70), (70, 90)),
    case("matmul", "a @ b", (300, 400), (400, 500)),
    case("matmul", "a @ b.T", (200, 768), (1000, 768)),
    case("matmul", "a @ b", (2000, 1200), (1200, 1800)),
    case("matmul", "a @ b", (700, 900), (900, 800), dtype="float64"),
    case("matmul", "a @ b", (200, 300), (300, 250), dtype="complex64"),
    case("matmul", "a @ b", (3000, 3000), (3000,)),
    case("matmul", "a @ b.T", (12, 1500), (3000, 1500)),
    case("matmul", "a @ b", (8, 1500), (1500, 3000)),
    case("matmul", "a @ b", (500, 24, 32), (500, 32, 24)),
    case("matmul", "a @ b", (200, 300), (300, 250), dtype="int32"),
    contraction("ij,jk->ki", 6),
    contraction("ikl,jk->lji", 150, j=20),
    contraction("iklm,kj->mjli", 40, "float64", j=16),
    contraction("iajb,bkac->kjci", 28),
    contraction("kil,ljk->ij", 120, "float64"),
    contraction("mjai,bckm->kjicba", 12, m=20),
    contraction("aibj,jcid->dbca", 18, "complex64"),
    contraction("bqhd,bkhd->bhqk", 128, b=4, h=8, d=64),
    contraction("ikb,kjb->ijb", 3, "float64", b=100000),
    contraction("ij,ji->", 1500),
    contraction("lwm,msn,wxts,nxr->ltr", 96, "complex128", w=5, x=5, s=2, t=2),
    Case("gradients", "xp.tanh(a * b + 1)", ((10,), (10,)), needs_gradients=True),
    Case("gradients", "xp.tanh(a * b + 1)", ((1000, 1000), (1000,)), needs_gradients=True),
    Case("gradients", "a[i]", ((5000, 256),), needs_gradients=True, positions=(10000,)),
    Case("gradients", "xp.softmax(a @ b.T, 1)", ((128, 500), (300, 500)), needs_gradients=True),
    # A step of AdamW for each of these networks of networks.py.
    case("train", "mlp(16, 40, 50, 5)"),
    case("train", "mlp(200, 600, 400, 300, 30)"),
    case("train", "cnn(48, 24, 3, 24, 48)"),
    case("train", "cnn(12, 48, 3, 32, 64, 96)"),
    case("train", "unet(4, 96, 32, 64, 128, 256)"),
    case("train", "transformer(12, 48, 96, 3, 100)"),
    case("train", "transformer(3, 320, 192, 2, 3000)"),
    case("train", "recurrent('LSTM', 32, 100, 256, 2)"),
    case("train", "recurrent('LSTM', 16, 40, 50)"),
    case("train", "recurrent('LSTM', 1, 200, 300)"),
    case("train", "recurrent('LSTM', 64, 20, 650)"),
    case("train", "recurrent('LSTM', 32, 50, 128, 2, is_packed=True)"),
    case("train", "recurrent('GRU', 32, 50, 200, 2)"),
    case("train", "recurrent('RNN', 32, 50, 200)"),
    case("train", "cell('LSTMCell', 32, 10, 256)"),
    case("train", "cell('GRUCell', 2, 10, 20)"),
    case("train", "encoder_layer(16, 64, 256)"),
    case("layers", "F.normalize(a)", (8, 16)),
    case("layers", "F.normalize(a)", (4000, 384)),
    Case("layers", "F.normalize(a) * b", ((4000, 384), (384,)), needs_gradients=True),
    case("layers", "F.cosine_similarity(a, b)", (4000, 384), (4000, 384)),
    Case("layers", "F.cosine_similarity(a, b, 2)", ((64, 1, 128), (1, 64, 128)), needs_gradients=True),
    case("layers", "F.binary_cross_entropy(a.sigmoid(), b.sigmoid())", (16,), (16,)),
    Case("layers", "F.binary_cross_entropy(a.sigmoid(), b.sigmoid())", ((500, 784),) * 2, needs_gradients=True),
    case("layers", "xp.nn.utils.rnn.pad_sequence(s)", (100, 256), setup="s = [a[i:] for i in range(0, 96, 3)]"),
    case("images", "F.conv2d(a, b, None, 2, 3)", (8, 3, 160, 160), (48, 3, 7, 7)),
    case("images", "F.conv2d(a, b, None, 1, 1)", (8, 96, 30, 30), (96, 96, 3, 3)),
    case("images", "F.conv2d(xp.moveaxis(a, 3, 1), b, None, 1, 1)", (8, 30, 30, 96), (96, 96, 3, 3)),
    case("images", "F.conv2d(a, b)", (8, 192, 30, 30), (48, 192, 1, 1)),
    case("images", "F.conv2d(a, b, None, 1, 1, 1, 120)", (8, 120, 40, 40), (120, 1, 3, 3)),
    case("images", "F.conv_transpose2d(a, b, None, 2, 1)", (8, 96, 20, 20), (96, 48, 4, 4)),
    case("images", "F.conv1d(a, b, None, 1, 8, 4)", (8, 80, 1000), (80, 80, 5)),
    case("images", "F.max_pool2d(a, 3, 2, 1)", (8, 48, 80, 80)),
    Case("images", "F.conv2d(a, b, None, 1, 2)", ((32, 24, 20, 20), (48, 24, 5, 5)), needs_gradients=True),
    Case("images", "F.conv2d(a, b, None, 2, 1)", ((8, 96, 30, 30), (192, 96, 3, 3)), needs_gradients=True),
    Case("images", "F.avg_pool2d(a, 2)", ((8, 48, 80, 80),), needs_gradients=True),
    Case("images", "F.batch_norm(a, None, None, b, None, True)", ((16, 48, 40, 40), (48,)), needs_gradients=True),
    Case("images", "F.group_norm(a, 8, b)", ((16, 48, 40, 40), (48,)), needs_gradients=True),
    *both_ways("sampling", "F.interpolate(a, None, 2)", (1, 3, 8, 8)),
    *both_ways("sampling", "F.interpolate(a, None, 2)", (8, 64, 40, 40)),
    *both_ways("sampling", "F.interpolate(a, None, 2)", (8, 256, 5, 5)),
    *both_ways("sampling", "F.interpolate(xp.moveaxis(a, 3, 1), None, 2)", (8, 40, 40, 64)),
    *both_ways("sampling", "F.interpolate(a, 100)", (4, 3, 600, 500)),
    *both_ways("sampling", "F.interpolate(a, 70000, mode='linear')", (1, 2, 44100)),
    *both_ways("sampling", "F.interpolate(a, None, 2, 'bilinear')", (1, 3, 8, 8)),
    *both_ways("sampling", "F.interpolate(a, None, 2, 'bilinear', True)", (8, 64, 40, 40)),
    *both_ways("sampling", "F.interpolate(xp.moveaxis(a, 3, 1), None, 2, 'bilinear')", (8, 40, 40, 64)),
    *both_ways("sampling", "F.interpolate(a, 224, mode='bilinear')", (1, 3, 1080, 1920)),
    *both_ways("sampling", "F.interpolate(a, 224, mode='bicubic', antialias=True)", (4, 3, 600, 500)),
    *both_ways("sampling", "F.interpolate(a, 37, mode='bicubic')", (1, 384, 16, 16)),
    *both_ways("sampling", "F.interpolate(a, None, 2, 'trilinear')", (2, 16, 20, 20, 20)),
    *both_ways("sampling", "F.interpolate(a, 100, mode='area')", (4, 3, 600, 500)),
    *both_ways("sampling", "F.grid_sample(a, b / 2, align_corners=True)", (1, 2, 8, 8), (1, 8, 8, 2)),
    *both_ways("sampling", "F.grid_sample(a, b / 2, align_corners=True)", (64, 1, 28, 28), (64, 28, 28, 2)),
    *both_ways("sampling", "F.grid_sample(a, b / 2, 'bilinear', 'border', True)", (4, 3, 256, 256), (4, 256, 256, 2)),
    *both_ways("sampling", "F.grid_sample(a, b / 2, align_corners=False)", (8, 32, 60, 80), (8, 300, 4, 2)),
    *both_ways("sampling", "F.grid_sample(a, b / 2, 'nearest', 'zeros', False)", (4, 8, 128, 128), (4, 128, 128, 2)),
    *both_ways("sampling", "F.grid_sample(a, b / 2, 'bicubic', 'reflection', False)", (2, 64, 48, 48), (2, 48, 48, 2)),
    *both_ways("sampling", "F.grid_sample(a, b / 2, align_corners=False)", (2, 2, 40, 40, 40), (2, 40, 40, 40, 3)),
    *both_ways("sampling", "F.affine_grid(a, (1, 1, 8, 8), False)", (1, 2, 3)),
    *both_ways("sampling", "F.affine_grid(a, (16, 3, 128, 128), False)", (16, 2, 3)),
    *both_ways("patches", "F.unfold(a, 3)", (1, 2, 8, 8)),
    *both_ways("patches", "F.unfold(a, 3, 1, 1)", (4, 32, 40, 40)),
    *both_ways("patches", "F.unfold(a, 16, 1, 0, 16)", (8, 3, 224, 224)),
    *both_ways("patches", "F.fold(a, 40, 3, 1, 1)", (4, 288, 1600)),
    *both_ways("patches", "a.unfold(1, 400, 160) * 2", (8, 160000)),
    *both_ways("patches", "F.pixel_shuffle(a, 2)", (1, 4, 6, 6)),
    *both_ways("patches", "F.pixel_shuffle(a, 2)", (4, 128, 48, 48)),
    *both_ways("patches", "F.pixel_shuffle(xp.moveaxis(a, 3, 1), 3)", (4, 48, 48, 144)),
    *both_ways("patches", "F.pixel_unshuffle(a, 4)", (4, 3, 256, 256)),
    *both_ways("patches", "F.max_pool2d(a, 2, return_indices=True)[0]", (1, 2, 8, 8)),
    *both_ways("patches", "F.max_pool2d(a, 3, 2, 1, return_indices=True)[0]", (8, 48, 80, 80)),
    *both_ways("patches", "F.max_pool2d(xp.moveaxis(a, 3, 1), 2, return_indices=True)[0]", (8, 80, 80, 48)),
    *both_ways("patches", "F.max_unpool2d(a, k, 2)", (1, 2, 4, 4), setup=CORNERS),
    *both_ways("patches", "F.max_unpool2d(a, k, 2)", (8, 48, 40, 40), setup=CORNERS),
    *both_ways("patches", "F.instance_norm(a, None, None, b)", (1, 2, 8, 8), (2,)),
    *both_ways("patches", "F.instance_norm(a, None, None, b)", (8, 48, 64, 64), (48,)),
    *both_ways("patches", "F.dropout2d(a, 1e-9)", (1, 2, 8, 8)),
    *both_ways("patches", "F.dropout2d(a, 1e-9)", (8, 48, 64, 64)),
    case("linalg", "xp.linalg.solve(s, b)", (700, 700), (700, 20), dtype="float64", setup=DEFINITE),
    case("linalg", "xp.linalg.solve(s, b)", (12, 12), (12, 1), dtype="float64", setup=DEFINITE),
    case("linalg", "xp.linalg.cholesky(s)", (900, 900), setup=DEFINITE),
    case("linalg", "xp.linalg.inv(s)", (5000, 6, 6), dtype="float64", setup=DEFINITE),
    case("linalg", "xp.linalg.inv(s)", (200, 40, 40), setup=DEFINITE),
    case("linalg", "xp.linalg.inv(a)", (3000, 4, 4), dtype="complex128"),
    case("linalg", "abs(xp.linalg.qr(a)[1])", (1200, 100)),
    case("linalg", "xp.linalg.eigh(s)[0]", (350, 350), dtype="float64", setup=DEFINITE),
    case("linalg", "xp.linalg.svd(a, full_matrices=False)[1]", (500, 150), dtype="float64"),
    case("linalg", "xp.linalg.svdvals(a)", (4000, 5, 3)),
    case("fft", "xp.fft.fft(a)", (1000,), dtype="complex128"),
    case("fft", "xp.fft.fft(a)", (1 << 19,), dtype="complex64"),
    case("fft", "xp.fft.fft(a)", (30011,), dtype="complex128"),
    case("fft", "xp.fft.ifft(a)", (256, 1024), dtype="complex64"),
    case("fft", "xp.fft.fft(a, None, 0)", (50000, 40), dtype="complex64"),
    case("fft", "xp.fft.rfft(a)", (44100,), dtype="float64"),
    case("fft", "xp.fft.irfft(a)", (2000, 257), dtype="complex64"),
    case("fft", "xp.fft.rfft2(a)", (1080, 1920)),
    case("fft", "xp.fft.fftn(a)", (60, 70, 80), dtype="complex128"),
    case("fft", "xp.stft(a, 400, 160, 400, b)", (8, 160000), (400,)),
    case("fft", "xp.convolve(a, b)", (500000,), (15,)),
    case("fft", "xp.convolve(a, b)", (500000,), (500,)),
    Case("fft", "abs(xp.fft.rfft(a))", ((500, 1000),), needs_gradients=True),
    # Tenuto compiles these, and PyTorch runs them both ways.
    case("fused", "a * b + a / 3 - b", (200,), (200,)),
    case("fused", "a * b + a / 3 - b", (1500, 2000), (1500, 2000)),
    case("fused", "a / (1 + xp.exp(-a)) * b", (700, 1000), (1000,)),
    case("fused", "xp.where(a > b, a - b, a * 0.1)", (2000000,), (2000000,)),
    case("fused", "xp.sum(xp.abs(a - b), 1)", (3000, 700), (700,)),
    case("fused", "xp.mean(a * a * b, 0)", (3000, 1000), (3000, 1)),
    case("fused", "a / xp.sqrt(xp.mean(a * a, 1))[:, None]", (2000, 768)),
    case("fused", "xp.tanh(a @ b + 1) * 2", (2000, 64), (64, 500)),
    Case("fused", "xp.tanh(a * b + 1) * a", ((1000, 1000), (1000,)), needs_gradients=True),
]
