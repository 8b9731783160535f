"""Jobs of several ranks, under a real launcher."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def launch(ranks, *command, **environment):
    """A job that hangs fails by the timeout."""
    launcher = ["mpirun", "-n", str(ranks)] if ranks else []
    return subprocess.run(
        [*launcher, *map(str, command)], capture_output=True, text=True, timeout=120, env=os.environ | environment
    )


def python(ranks, code, **environment):
    return launch(
        ranks, sys.executable, "-c", "import os, tenuto as tn\nfrom tenuto import mpi\n" + code, **environment
    )


@pytest.mark.parametrize("ranks", [0, 3])
def test_collectives(ranks):
    job = launch(ranks, sys.executable, HERE / "collectives.py")
    assert job.returncode == 0, job.stderr
    assert job.stdout.split() == ["checked", str(ranks or 1)]


def test_gradients_travel_during_the_pass():
    job = launch(3, sys.executable, HERE / "overlap.py", "cpu")
    assert (job.returncode, job.stdout.split()) == (0, ["checked", "3"]), job.stderr


def test_two_ranks_with_half_the_batch_follow_one_process():
    jobs = [launch(ranks, "perl", HERE / "train.pl") for ranks in (0, 2)]
    assert [job.returncode for job in jobs] == [0, 0], jobs
    alone, together = (list(map(float, job.stdout.split())) for job in jobs)
    assert len(alone) == 30
    assert alone[-1] < 0.7 * alone[0]
    assert together == pytest.approx(alone, abs=1e-5)


def test_a_sharded_run_outlives_a_rank_and_resumes_with_fewer(tmp_path):
    def train(ranks, file, step, **environment):
        job = launch(ranks, sys.executable, HERE / "sharding.py", tmp_path / file, step, **environment)
        assert (job.returncode != 0) == bool(environment), job.stderr
        return [float(line) for line in job.stdout.splitlines() if line[:1].isdigit()]

    alone = train(0, "alone", 12)
    assert alone[-1] < 0.5 * alone[0]
    until_death = train(3, "run", 12, FATAL_STEP="4")
    assert until_death[:4] + train(2, "run", 9) + train(0, "run", 12) == pytest.approx(alone, rel=1e-4)


@pytest.mark.parametrize("death", ["raise ValueError", "os.kill(os.getpid(), 9)", "os._exit(3)"])
def test_a_rank_that_dies_ends_the_job(death):
    code = f"""
print("started", flush=True)
mpi.barrier()
if mpi.rank() == 1:
    {death}
mpi.barrier()
print("passed")
"""
    job = python(2, code)
    assert "started" in job.stdout
    assert job.returncode != 0
    assert "passed" not in job.stdout


def test_a_rank_that_is_done_early_is_an_error_for_the_others():
    code = """
for _ in range(0 if mpi.rank() else 2):
    try:
        mpi.barrier()
    except tn.Error as error:
        print(error)
"""
    job = python(2, code)
    assert (job.returncode, job.stdout.splitlines()) == (0, ["mpi_barrier: rank 1 has left the job"] * 2)


def test_the_child_of_a_fork_is_no_rank():
    code = """
import ctypes
mpi.barrier()
if os.fork() == 0:
    try:
        mpi.barrier()
    except tn.Error as error:
        os.write(1, f"{error}\\n".encode())
    ctypes.CDLL(None).exit(0)
os.wait()
assert mpi.all_reduce(1) == 2
"""
    job = python(2, code)
    assert job.returncode == 0, job.stderr
    assert job.stdout.splitlines() == ["mpi_barrier: the child of a fork is not part of the job"] * 2


def test_the_ranks_share_the_processors():
    job = python(2, "assert 1 <= tn.get_num_threads() <= max(os.cpu_count() // 2, 1)")
    assert job.returncode == 0, job.stderr


def test_a_library_that_is_missing_is_named(tmp_path):
    job = python(0, "mpi.rank()", TENUTO_MPI_LIBRARY=str(tmp_path / "libmpi.so"))
    assert f"mpi_rank: TENUTO_MPI_LIBRARY: {tmp_path}/libmpi.so" in job.stderr
