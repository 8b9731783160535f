"""Autocast gives PyTorch's dtypes, values and gradients on the CPU."""

import numpy as np
import pytest
import torch

import tenuto as tn

CASES = {
    "linear": (lambda lib, f, x, w, b: f.linear(x, w, b), (5, 8), (4, 8), (4,)),
    "matmul": (lambda lib, f, a, b: a @ b, (2, 5, 8), (8, 3)),
    "einsum": (lambda lib, f, a, b: lib.einsum("ij,kj->ik", a, b), (5, 8), (3, 8)),
    "conv": (lambda lib, f, x, w, b: f.conv2d(x, w, b), (2, 3, 6, 6), (4, 3, 3, 3), (4,)),
    "transposed conv": (lambda lib, f, x, w: f.conv_transpose1d(x, w), (2, 3, 6), (3, 4, 3)),
    "attention": (lambda lib, f, *qkv: f.scaled_dot_product_attention(*qkv, is_causal=True), *[(2, 2, 5, 8)] * 3),
    "residual": (lambda lib, f, x, w: x + f.gelu(x @ w), (5, 8), (8, 8)),
    "softmax": (lambda lib, f, x, w: f.softmax(x @ w * 0.25, -1), (5, 8), (8, 8)),
    "layer norm": (lambda lib, f, x, w, g: f.layer_norm(x @ w, (8,), g), (5, 8), (8, 8), (8,)),
    "batch norm": (lambda lib, f, x, w, g: f.batch_norm(x @ w, None, None, g, g, True), (9, 8), (8, 8), (8,)),
    "cross entropy": (lambda lib, f, x, w: f.cross_entropy(x @ w, lib.arange(5)), (5, 8), (8, 8)),
    "squared error": (lambda lib, f, x, w: f.mse_loss(x @ w, x), (5, 8), (8, 8)),
    "solve": (lambda lib, f, x: lib.linalg.solve(x @ x.T + 9 * lib.eye(5), x), (5, 8)),
    "fft": (lambda lib, f, x, w: lib.fft.rfft(x @ w).abs(), (5, 8), (8, 8)),
}


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", CASES)
def test_dtypes_values_and_gradients(name, dtype):
    function, *shapes = CASES[name]

    def run(lib):
        random = np.random.default_rng(1)
        inputs = [lib.tensor(random.standard_normal(shape, np.float32)).requires_grad_() for shape in shapes]
        with lib.autocast("cpu", getattr(lib, dtype)):
            result = function(lib, lib.nn.functional, *inputs)
        upstream = lib.tensor(random.standard_normal(tuple(result.shape), np.float32))
        (result.float() * upstream).sum().backward()
        tensors = [result.detach(), *(each.grad for each in inputs)]
        return [(str(each.dtype).split(".")[-1], np.array(each.float().tolist())) for each in tensors]

    for (our_dtype, ours), (their_dtype, theirs) in zip(run(tn), run(torch), strict=True):
        assert our_dtype == their_dtype
        assert np.linalg.norm(ours - theirs) <= (2e-2 if dtype == "bfloat16" else 3e-3) * np.linalg.norm(theirs)
