"""ONNX's product of 8-bit integers is exact on the emulated GPU too."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys
from pathlib import Path
from tests.support.onnx_operators import CASES

next(each for each in CASES if each.operator == "MatMulInteger").check(Path(sys.argv[1]), stores=True, device="cuda")
"""


def test_integer_product(emulated, tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], env=emulated, cwd=Path(__file__).parents[2], check=True)
