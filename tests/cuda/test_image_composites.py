"""The operations on images, which on a GPU are made of others, beside the CPU's fused kernels."""

import subprocess
import sys

CODE = """
import tenuto as tn
F = tn.nn.functional
x, grid = tn.randn(1, 1, 4, 4), tn.randn(1, 2, 2, 2)
for function in (
    lambda x: F.interpolate(x, (3, 5), mode="bilinear", antialias=True),
    lambda x: F.grid_sample(x, grid.to(x.device)),
    lambda x: F.fold(F.unfold(x, 2, padding=1), 4, 2, padding=1),
    lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
):
    assert tn.allclose(function(x.to("cuda")).cpu(), function(x), atol=1e-5)
"""


def test_they_agree_with_the_cpu(emulated):
    subprocess.run([sys.executable, "-c", CODE], check=True, env=emulated)
