import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def emulated(tmp_path_factory):
    """The environment in which a program finds the doubles."""
    if not Path(os.environ["TENUTO_PREFIX"], "lib/libtenuto_cuda.so").exists():
        pytest.skip("there is no CUDA Toolkit")
    subprocess.run([ROOT / "run", "bazel", "build", "//tests/cuda/doubles"], check=True, capture_output=True)
    doubles = (ROOT / "bazel-bin/tests/cuda/doubles").resolve()
    return os.environ | {
        "LD_LIBRARY_PATH": str(doubles),
        "TENUTO_KERNEL_CACHE": str(tmp_path_factory.mktemp("kernels")),
    }
