# shellcheck shell=bash
# Makes the conda-forge environments that ./run needs, in the user's cache folder.

cache=${TENUTO_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tenuto}

packages_in() {
  local packages
  packages=$(sed -n '/^dependencies:/,$ s/^  - \([^ ]*\).*/\1/p' "$1")
  [[ $(uname -m) == aarch64 ]] && packages=${packages//linux-64/linux-aarch64}
  echo "$packages"
}

install_packages() {
  local prefix=$1 tool
  shift
  for tool in micromamba mamba conda; do
    if command -v "$tool" >/dev/null; then
      "$tool" create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
      return
    fi
  done
  python3 -m venv "$cache/installer" &&
    "$cache/installer/bin/pip" install --quiet py-rattler &&
    "$cache/installer/bin/python" ci/install_packages.py "$prefix" "$@"
}

# environment NAME PACKAGE...: prints the folder that holds the packages, and installs them on first use.
environment() {
  local name=$1 prefix
  shift
  prefix=$cache/$name-$(echo "$@" | sha256sum | cut -c1-8)
  mkdir -p "$cache"
  (
    flock 9
    [[ -e $prefix/.complete ]] && exit
    echo "Installing the $name tools into $prefix (once)"
    rm -rf "$prefix"
    install_packages "$prefix" "$@" >"$prefix.log" 2>&1 || { tail -n 30 "$prefix.log" && exit 1; }
    touch "$prefix/.complete"
  ) 9>"$prefix.lock" >&2 || return
  echo "$prefix"
}

environment_from() {
  local packages
  mapfile -t packages < <(packages_in "$2")
  environment "$1" "${packages[@]}"
}

# A module has to match its user's Perl, and a crate its user's Rust, so those on PATH come first.
use_perl() {
  perl -MConfig -MTest::More -e 'exit !-e "$Config{archlibexp}/CORE/perl.h"' 2>/dev/null ||
    PATH=$(environment perl perl)/bin:$PATH
}

use_rust() {
  command -v cargo >/dev/null || PATH=$PATH:$(environment rust rust)/bin
  export CARGO_TARGET_DIR=$workspace/cargo
  command -v cc >/dev/null || export RUSTFLAGS="-C linker=$compiler"
}

use_mpi() { command -v mpirun >/dev/null || PATH=$PATH:$(environment mpi mpich=4.3)/bin; }

# keep_licenses PACKAGE...: their texts are only in conda's cache of packages, which its user may clean.
keep_licenses() (
  local kept=$tools/share/linked-licenses package unpacked
  flock 9
  [[ -e $kept ]] && exit
  mkdir -p "$kept.part"
  for package in "$@"; do
    unpacked=$(sed -n 's/.*"extracted_package_dir": *"\([^"]*\)".*/\1/p' "$tools/conda-meta/$package"-[0-9]*.json)
    cp -rT "$unpacked/info/licenses" "$kept.part/$package" ||
      { echo "The licence of $package is missing: remove $tools, and it will be installed again" >&2 && exit 1; }
  done
  mv "$kept.part" "$kept"
) 9>"$tools.lock"

tools=$(environment_from build environment.yml)
keep_licenses openblas json-c zlib
pcre2=$(environment pcre2 pcre2-static=10.47)
compiler=$tools/bin/$(uname -m)-conda-linux-gnu-gcc
# What is built from this checkout outside Bazel's own folders.
workspace=$cache/workspaces/$(pwd -P | sha256sum | cut -c1-8)
use_perl

# Bazel's own helpers find their libraries only from an output root inside the environment.
bazel() {
  JAVA_HOME=$tools/lib/jvm CC=$compiler AR=${compiler%gcc}ar TENUTO_ENVIRONMENT=$tools TENUTO_PERL=$(command -v perl) \
    TENUTO_PCRE2=$pcre2 env -u LIBRARY_PATH "$tools/bin/bazel-real" --output_user_root="$tools/share/bazel" --max_idle_secs=900 "$@"
}
