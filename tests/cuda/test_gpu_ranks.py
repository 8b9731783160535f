"""Two ranks whose tensors lie on the emulated GPU, under a real launcher."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parents[1] / "distributed/overlap.py"


@pytest.mark.parametrize(
    ("devices", "has_own_gpus"),
    [(["cuda"], True), (["cuda"], False), (["cuda", "cpu"], True)],
    ids=["NCCL", "shared", "mixed"],
)
def test_ranks_use_nccl_where_all_can(devices, has_own_gpus, emulated, tmp_path):
    environment = emulated | ({"TENUTO_DOUBLE_NCCL_FOLDER": str(tmp_path)} if has_own_gpus else {})
    command = ["mpirun", "-n", "2", sys.executable, PROGRAM, *devices]
    job = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)
    assert (job.returncode, job.stdout.split()) == (0, ["checked", "2"]), job.stderr
    kinds = {path.name.split("-")[2] for path in tmp_path.iterdir()}
    assert kinds == ({"sum", "broadcast", "gather"} if has_own_gpus and devices == ["cuda"] else set())


def test_a_sharded_optimizer_steps_on_the_gpus(emulated, tmp_path):
    def losses(device, *launcher):
        command = [*launcher, sys.executable, PROGRAM.with_name("sharding.py"), tmp_path / device, "3", device]
        printed = subprocess.check_output(
            command, timeout=300, env=emulated | {"TENUTO_DOUBLE_NCCL_FOLDER": str(tmp_path)}
        )
        return list(map(float, printed.split()))

    assert losses("cuda", "mpirun", "-n", "2") == pytest.approx(losses("cpu"), rel=1e-4)
