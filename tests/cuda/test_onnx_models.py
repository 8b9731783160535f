"""ONNX models give on the emulated GPU what they do on the CPU."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys
import numpy as np
import tenuto as tn
from tests.support import onnx_models as files

cases = [(files.sequences(), [[1.0, 2]]), (files.block()[0], [files.noise(1, 2, 32), 0])]
for data, inputs in [*cases, (files.counting_loop(), [[4.0, 6], 2])]:
    open(sys.argv[1], "wb").write(data)
    models = [tn.Model.load(sys.argv[1], device=device) for device in ("cpu", "cuda", "cpu")]
    models[2].to("cuda")
    wanted, *results = (model.run({port.name: x for port, x in zip(model.inputs, inputs)})["y"] for model in models)
    for y in results:
        assert y.device != wanted.device
        np.testing.assert_allclose(y.detach().to("cpu").to_numpy(), wanted.to_numpy(), atol=1e-3)
results[0].sum().backward()
assert next(models[1].parameters()).grad.tolist() == [40]
models[1].save(sys.argv[1])
"""


def test_a_model_runs_learns_and_is_saved(emulated, tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path / "model.onnx"]
    subprocess.run(command, check=True, env=emulated, cwd=Path(__file__).parents[2])
