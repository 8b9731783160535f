"""What the packages rest on, and is quick to check. ./run test packages installs them."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import tenuto as tn
from tests.support.embedders import write_embedder

ROOT, PREFIX = Path(__file__).parents[2], Path(os.environ["TENUTO_PREFIX"])

# A program with functions of its own under names that the library uses inside.
NAMESAKES = r"""
#include <stdio.h>
#include <stdlib.h>
#include <tenuto/tenuto.h>

void cblas_sgemm(void) { abort(); }
void blas_memory_alloc(void) { abort(); }
void json_global_set_string_hash(void) { abort(); }
void inflate(void) { abort(); }
void tn_fail(void) { abort(); }

int main(void) {
  tensor_t *x = tensor_ones((int64_t[]){600, 600}, 2, TENSOR_C64, TENSOR_CPU);
  char text[80];
  tensor_format(tensor_abs(tensor_mean_all(tensor_matmul(x, x))), text, sizeof text);
  return printf("%s %d", text, !tensor_view(x, (int64_t[]){7}, 1)) < 0;
}
"""


def defined(*arguments):
    nm = os.environ["CC"].removesuffix("gcc") + "nm"
    lines = subprocess.check_output([nm, "--defined-only", "--extern-only", *arguments], text=True)
    return set(re.findall(r"^\w+ [^A] ([^@\s]+)", lines, re.M))


def test_the_static_library_shows_only_the_shared_ones_exports():
    assert "tensor_matmul" in (exports := defined("-D", PREFIX / "lib/libtenuto.so"))
    # Its two objects share a few names with a dot, which no program can have.
    assert {name for name in defined(PREFIX / "lib/libtenuto.a") if not name.startswith("tenuto.")} == exports


def link_statically(code, folder):
    flags = subprocess.check_output([os.environ["PKG_CONFIG"], "--cflags", "--libs", "tenuto-static"], text=True)
    (folder / "main.c").write_text(code)
    subprocess.run([os.environ["CC"], "main.c", *shlex.split(flags)], cwd=folder, check=True)
    return (folder / "a.out").read_bytes()


def test_a_static_program_holds_the_models_only_if_it_uses_one(tmp_path):
    names = (b"tensor_tokenizer_", b"tn_unicode_", b"tn_bert_", b"pcre2_match")
    assert not any(map(link_statically(NAMESAKES, tmp_path).__contains__, names))
    embedding = (ROOT / "examples/c/embed.c").read_text() + "void pcre2_compile_8(void) {}\n"
    assert all(map(link_statically(embedding, tmp_path).__contains__, names))
    write_embedder(tmp_path / "model")
    assert "32 numbers" in subprocess.check_output(["./a.out", "a cat", "model"], cwd=tmp_path, text=True)


def test_a_static_program_may_have_its_own_openblas_json_c_and_zlib(tmp_path):
    link_statically(NAMESAKES, tmp_path)
    assert subprocess.check_output(["./a.out"], cwd=tmp_path, text=True) == "tensor(600, dtype=float32) 1"


def test_every_language_has_the_one_version():
    places = [
        (PREFIX, "lib/perl5/**/*.pm", r"our \$VERSION += '(.*)'"),
        (PREFIX, "lib/pkgconfig/*.pc", r"Version: (.*)"),
        (PREFIX, "lib/cmake/*/*.cmake", r"set\(PACKAGE_VERSION (.*)\)"),
        (ROOT, "bindings/rust/**/Cargo.toml", r'(?<![\w-])version = "(.*?)"'),
        (ROOT, "docs/installing.md", r"(?i)tenuto-v?(\d+\.\d+\.\d+)"),
    ]
    assert (ROOT / "VERSION").read_text() == f"{tn.__version__}\n"
    for folder, files, pattern in places:
        found = {version for path in folder.glob(files) for version in re.findall(pattern, path.read_text())}
        assert found == {tn.__version__}, files
