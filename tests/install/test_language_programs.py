"""convert.pl and generate.pl, on a tiny random model."""

import re

import pytest

import tenuto as tn
from tests.support.language_models import Tiny, convert, generate, perl


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = Tiny("llama", tmp_path_factory.mktemp("model")).folder
    return convert(folder, folder / "model.gguf", "Q8_0", "--mmap")


def test_the_options_reach_the_model(path):
    options = {"seed": 3, "temperature": 1.5, "top_k": 30, "top_p": 0.9, "min_p": 0.02}
    flags = [each for name, value in options.items() for each in (f"--{name.replace('_', '-')}", value)]
    text = generate(path, "--prompt", "é", "--tokens", 80, "--repeat-penalty", 1.3, "--cache", "float32", *flags)
    model = tn.LanguageModel.load(path, cache="float32")
    expected = model.generate("é", max_tokens=80, repetition_penalty=1.3, penalty_window=64, **options)
    assert len(expected) > 10
    assert text == re.sub(r"\r\n?", "\n", f"é{expected}\n")
    assert tn.load(path)["output.weight"].dtype == tn.q8_0


def test_the_benchmark_prints_two_rates(path):
    output = generate(path, "--bench", "--threads", 2, "--repetitions", 1)
    assert re.fullmatch(r"prompt [\d.]+ tokens/s\ngeneration [\d.]+ tokens/s\n", output)


def test_a_failure_prints_only_its_cause(path):
    result = perl("examples/perl/generate.pl", path, "--prompt", "a" * 600)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert "fills the model's context" in result.stderr
