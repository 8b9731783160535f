"""Runs the digits example in each language, and compares them. ./run demo [DEVICE] installs Tenuto and calls this."""

import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tenuto as tn

EXAMPLES = Path(__file__).resolve().parent
EPOCHS = 60


@dataclass
class Outcome:
    loss: str = ""
    accuracy: float = 0
    seconds: float = 0


def c_program(source: Path, program: Path) -> list[str]:
    flags = subprocess.check_output(
        [os.environ.get("PKG_CONFIG", "pkg-config"), "--cflags", "--libs", "tenuto"], text=True
    )
    language = [os.getenv("CC", "cc"), "-std=c11"] if source.suffix == ".c" else [os.getenv("CXX", "c++"), "-std=c++17"]
    compiler = [*language, "-O2", "-Wall", "-Werror"]
    subprocess.run([*compiler, source, *shlex.split(flags), "-o", program], check=True)
    return [str(program)]


def commands(folder: Path) -> dict[str, list[str]]:
    manifest = EXAMPLES.parent / "bindings/rust/Cargo.toml"
    return {
        "C": c_program(EXAMPLES / "c/digits.c", folder / "digits"),
        "Perl": ["perl", str(EXAMPLES / "perl/digits.pl")],
        "Rust": ["cargo", "run", "-q", "--offline", "--release", f"--manifest-path={manifest}", "--example=digits"],
        "Python": [sys.executable, str(EXAMPLES / "python/digits.py")],
    }


def train(language: str, command: list[str], device: str) -> Outcome:
    outcome = Outcome()
    with subprocess.Popen(
        [*command, EXAMPLES / "data/digits.csv", device], stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        for line in process.stdout:
            match line.split():
                case ["epoch", epoch, "loss", loss]:
                    outcome.loss, done = loss, 30 * int(epoch) // EPOCHS
                    if sys.stdout.isatty() or int(epoch) % 20 == 0:
                        bar = f"{language:7}[{'#' * done:30}] epoch {epoch:>2}  loss {loss}"
                        print(bar, end="\r" if sys.stdout.isatty() and done < 30 else "\n", flush=True)
                case ["accuracy", accuracy, "seconds", seconds]:
                    outcome.accuracy, outcome.seconds = float(accuracy), float(seconds)
    if process.returncode != 0:
        sys.exit(f"The {language} example failed")
    return outcome


def main(device: str = "cpu") -> None:
    print("Training a 64-64-10 network on 1,198 handwritten digits, with 599 held out\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        outcomes = {language: train(language, command, device) for language, command in commands(Path(folder)).items()}
    print(f"\n{'Language':10}{'Loss':>10}{'Held-out accuracy':>20}{'Time':>10}")
    for language, outcome in outcomes.items():
        print(f"{language:10}{outcome.loss:>10}{outcome.accuracy:>20.1%}{outcome.seconds * 1000:>7.0f} ms")
    on_cpu = f"Instruction set: {tn.instruction_set()}. Threads: {tn.get_num_threads()}."
    print(f"\n{on_cpu}" if device == "cpu" else f"\nDevice: {device}.")


if __name__ == "__main__":
    main(*sys.argv[1:2])
