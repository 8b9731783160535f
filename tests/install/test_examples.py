"""The demo, and every example in the docs."""

import os
import re
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.embedders import snapshot_in, write_embedder
from tests.support.language_models import Tiny
from tests.support.onnx_models import write_encoder

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXCERPT = r"(?:#|//) (\w+/[\w/]+\.\w+)\n(.*)"  # its first line names the file


def blocks(page):
    found = re.findall(r"^( *)```(\w*)\n(.*?)^\1```", page.read_text(), re.M | re.S)
    return [(language, textwrap.dedent(code)) for _, language, code in found]


BLOCKS = [
    pytest.param(language, code, id=f"{page.name}-{language}-{number}")
    for page in PAGES
    if page.name != "coming-from.md"  # which has tests of its own
    for number, (language, code) in enumerate(blocks(page))
    if language in ("c", "cpp", "perl", "python") and not re.match(EXCERPT, code)
] + [
    pytest.param("perl", synopsis, id=f"{module.name}-synopsis")
    for module in sorted((ROOT / "bindings/perl/lib").rglob("*.pm"))
    for synopsis in re.findall(r"^=head1 SYNOPSIS\n(.*?)^=", module.read_text(), re.M | re.S)
]


@pytest.fixture(scope="module")
def with_models(tmp_path_factory):
    """An environment in which the pretrained model that the examples name is a tiny random one."""
    cache = tmp_path_factory.mktemp("hub")
    write_embedder(snapshot_in(cache, "sentence-transformers/all-MiniLM-L6-v2"))
    write_encoder(snapshot_in(cache, "Xenova/all-MiniLM-L6-v2"))
    Tiny("llama", snapshot_in(cache, "HuggingFaceTB/SmolLM2-135M-Instruct"))
    return os.environ | {"HF_HUB_CACHE": str(cache)}


def test_the_search_puts_the_line_that_is_asked_for_first(with_models):
    command = ["perl", ROOT / "examples/perl/search.pl", "the café"]
    found = subprocess.check_output(command, input="a dog\n\nThe Café\ncats\n", encoding="utf-8", env=with_models)
    assert found.splitlines()[0] == "1.00  The Café"
    assert len(found.splitlines()) == 3


def test_fine_tuning_goes_on_from_the_model_that_it_saved(tmp_path):
    write_encoder(tmp_path)
    command = [sys.executable, ROOT / "examples/python/fine_tune.py", tmp_path, tmp_path / "onnx/model.onnx"]
    first, second = (re.findall(r"loss (.*)", subprocess.check_output(command, text=True)) for _ in range(2))
    assert float(first[0]) > float(first[-1]) > float(second[0])


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_a_documented_example_runs_and_prints_what_it_says(language, code, tmp_path, with_models):
    source = tmp_path / f"example.{language}"
    source.write_text(code)
    if language in ("c", "cpp"):
        command = runpy.run_path(ROOT / "examples/demo.py")["c_program"](source, tmp_path / "example")
    else:
        command = ["perl" if language == "perl" else sys.executable, source]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=with_models)
    assert (result.returncode, result.stderr) == (0, "")
    for line in re.findall(r"(?:#|//) prints (.*)", code):
        assert line in result.stdout


def test_the_other_examples_are_excerpts_or_rusts_doctests():
    crate = ROOT / "bindings/rust/tenuto/src/lib.rs"
    doctests = {(crate.parent / path).resolve() for path in re.findall(r'include_str!\("(.*)"\)', crate.read_text())}
    for page in PAGES:
        for language, code in blocks(page):
            if excerpt := re.match(EXCERPT, code, re.S):
                assert excerpt[2] in (ROOT / excerpt[1]).read_text(), page
            assert language != "rust" or page.resolve() in doctests, page
            assert language in ("c", "cpp", "perl", "python", "rust", "sh", "toml", "text", "cmake", "starlark"), page


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_files_and_commands_that_a_page_names_exist(page):
    text, usage = page.read_text(), (ROOT / "run").read_text()
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
    for path in re.findall(r"(?<![\w/.$-])(?:abi|backends|bench|bindings|ci|core|examples|tests)/[\w/.*-]*[\w*]", text):
        assert any(ROOT.glob(path)), path
    for command in re.findall(r"\./run ([a-z-]+)", text):
        assert f"./run {command}" in usage, command
    assert page.parent == ROOT or f"({page.relative_to(ROOT)})" in PAGES[0].read_text()


def test_all_four_languages_reach_the_same_loss_and_95_percent():
    output = subprocess.check_output([sys.executable, ROOT / "examples/demo.py"], text=True)
    rows = re.findall(r"^(\w+) +([\d.]+) +([\d.]+)% +\d+ ms$", output, re.M)
    assert [language for language, _, _ in rows] == ["C", "Perl", "Rust", "Python"]
    assert len({loss for _, loss, _ in rows}) == 1
    assert all(float(accuracy) >= 95 for _, _, accuracy in rows)
