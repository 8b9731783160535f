"""What a user does at a shell that knows nothing of the checkout."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
VERSION = (ROOT / "VERSION").read_text().strip()
BUILD_TOOLS, TEST_TOOLS = Path(os.environ["BUILD_TOOLS"]), Path(os.environ["TEST_TOOLS"])
UNSET = {"PYTHONPATH", "PERL5LIB", "TENUTO_PREFIX", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH", "CARGO_TARGET_DIR", "CC"}


def attempt(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in UNSET} | variables
    return subprocess.run(
        command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def run(*command, cwd, **variables):
    result = attempt(*command, cwd=cwd, **variables)
    assert result.returncode == 0, result.stdout
    return result.stdout


def unpack(tarball, folder):
    with tarfile.open(tarball) as archive:
        archive.extractall(folder, filter="data")
    return folder / tarball.name.removesuffix(".tar.gz")


def trains(*command, cwd, **variables):
    output = run(*command, "digits.csv", cwd=cwd, **variables)
    return float(re.search(r"^accuracy ([\d.]+)", output, re.M)[1]) >= 0.95


def needs(program):
    return re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", program, cwd=None))


def has_licenses(folder):
    notices = (folder / "NOTICES").read_text()
    holders = ["The OpenBLAS Project", "Eric Haszlakiewicz", "Jean-loup Gailly", "Philip Hazel", "Unicode, Inc."]
    return (folder / "LICENSE").read_text() == (ROOT / "LICENSE").read_text() and all(
        map(notices.__contains__, holders)
    )
