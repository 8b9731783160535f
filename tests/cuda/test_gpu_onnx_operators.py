"""ONNX's product of 8-bit integers, and its packed blocks, are exact on the emulated GPU too."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys
from pathlib import Path
from tests.support.onnx_operators import CASES
from tests.support.onnx_recent_operators import RECENT_CASES

for name in "MatMulInteger", "DequantizePacked":
    case = next(each for each in CASES + RECENT_CASES if each.operator == name)
    case.check(Path(sys.argv[1]), stores=True, device="cuda")
"""


def test_quantized_operators(emulated, tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], env=emulated, cwd=Path(__file__).parents[2], check=True)
