# shellcheck shell=bash disable=SC2154
# Runs every formatter and linter. With --fix, the formatters rewrite the files, and nothing else runs.

linters=$(environment_from lint ci/lint.yml)/bin
use_rust
failures=()

files() { git ls-files --cached --others --exclude-standard "$@"; }

# check NAME COMMAND...
check() {
  echo "== $1"
  "${@:2}" || failures+=("$1")
}

mapfile -t c_files < <(files '*.c' '*.h' '*.cc' '*.hpp' '*.inc' '*.cuh')
mapfile -t bazel_files < <(files '*.bzl' '*.bazel' '*.BUILD' WORKSPACE)
manifest=--manifest-path=bindings/rust/Cargo.toml

if [[ ${1:-} == --fix ]]; then
  "$linters/clang-format" -i "${c_files[@]}"
  "$linters/buildifier" "${bazel_files[@]}"
  "$linters/ruff" check --no-cache --quiet --fix-only
  "$linters/ruff" format --no-cache --quiet
  cargo fmt --all "$manifest"
  exit
fi

# tidy_each FLAG...: the files are on the standard input.
tidy_each() { xargs -P "$(nproc)" -I FILE "$linters/clang-tidy" --quiet FILE -- "$@" 2>&1 | sed '/ warnings* generated/d'; }

tidy() {
  local external include
  external=$(bazel info output_base 2>/dev/null)/external
  local flags=('-DHOST_CXX="c++"' -D_GNU_SOURCE -DPy_LIMITED_API=0x030b0000 -I. -Ibazel-bin -isystem bazel-bin/abi/include
    -I./bindings/cpp/include -isystem bazel-bin/bindings/cpp/include
    "--sysroot=$("$compiler" -print-sysroot)" "--gcc-toolchain=$tools" "--target=$("$compiler" -dumpmachine)")
  for include in environment/{openblas,json_c,zlib,gtest,python,perl,perl_core} pcre2/include cuda/include; do flags+=(-isystem "$external/$include"); done
  [[ $(uname -m) == x86_64 ]] && flags+=(-march=x86-64-v3)
  local without=()
  if [[ -e $TENUTO_PREFIX/lib/libtenuto_cuda.so ]]; then
    bazel build //tests/cuda/doubles:prelude 2>/dev/null || return
  else
    without=(':!backends/cuda' ':!tests/cuda')
  fi
  # Following calls takes ten times as long, and loses track of sizes that were checked in another file.
  flags+=(-Xclang -analyzer-config -Xclang 'mode=shallow,max-nodes=20000')
  local gtest=$workspace/gtest.pch
  "$linters/clang" --no-default-config -xc++-header -fpch-instantiate-templates "${flags[@]}" \
    "$external/environment/gtest/gtest/gtest.h" -o "$gtest" || return
  tidy_each "${flags[@]}" < <(files '*.c' '*.cc' ':!tests/*.cc' "${without[@]}")
  local status=$?
  tidy_each "${flags[@]}" -include-pch "$gtest" < <(files 'tests/*.cc' "${without[@]}") && return $status
}

# The package is checked as installed, where its generated part is.
type_check() {
  local mypy=("$linters/mypy" --cache-dir="$workspace/mypy" --no-error-summary)
  files '*.py' '*.pyi' ':!tests' ':!bindings/python/tenuto' |
    xargs env -u PYTHONPATH MYPYPATH="$PYTHONPATH" "${mypy[@]}" --explicit-package-bases &&
    env -u PYTHONPATH MYPYPATH="$PYTHONPATH" "${mypy[@]}" -p tenuto
}

critic() {
  command -v perlcritic >/dev/null || { echo "perlcritic is missing: install libperl-critic-perl or Perl::Critic" && return 1; }
  files '*.pm' '*.pl' '*.PL' '*.t' | xargs perlcritic --quiet
}

stage
check clang-format "$linters/clang-format" --dry-run --Werror "${c_files[@]}"
check buildifier "$linters/buildifier" -mode=diff -lint=warn -warnings=-native-cc-binary,-native-cc-common,-native-cc-info,-native-cc-library,-native-cc-test,-native-cc-toolchain,-native-cc-toolchain-suite,-native-py "${bazel_files[@]}"
check shellcheck "$linters/shellcheck" --external-sources run .ci/run ci/*.sh
check ruff "$linters/ruff" check --no-cache --quiet
check ruff-format "$linters/ruff" format --no-cache --quiet --diff
check mypy type_check
check perlcritic critic
check rustfmt cargo fmt --all --check "$manifest"
check clippy cargo clippy --quiet --offline --all-targets "$manifest" -- -D warnings
check clang-tidy tidy

((${#failures[@]} == 0)) || { echo "Failed: ${failures[*]}" && exit 1; }
echo "All linters are clean"
