"""The ONNX operators that make tensors of their own, on an emulated GPU."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys
from pathlib import Path
from tests.support.onnx_operators import CASES

for operator in ("MatMulInteger", "OneHot", "BitCast"):
    next(each for each in CASES if each.operator == operator).check(Path(sys.argv[1]), stores=True, device="cuda")
"""


def test_operators(emulated, tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], env=emulated, cwd=Path(__file__).parents[2], check=True)
