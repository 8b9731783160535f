# shellcheck shell=bash disable=SC2154,SC2317
# Runs the C suites under qemu-user, from Debian on x86-64.

source ci/variants.sh

for program in qemu-x86_64 qemu-aarch64 apt-get; do
  command -v $program >/dev/null || { echo "$program is missing: this needs Debian with qemu-user" >&2 && exit 1; }
done

# unpack_arm64 FOLDER PACKAGE...: with lists of its own, so it needs no root and leaves the system as it is.
unpack_arm64() (
  mkdir -p "$1/lists/partial" && cd "$1" || exit
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$1" -o "Dir::Cache=$1"
    -o Dir::State::status=/dev/null -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update && "${apt[@]}" download "${@:2}" || exit
  for package in *.deb; do dpkg-deb -x "$package" . || exit; done
  rm -r lists ./*.deb
)

# aarch64_environment PREFIX_OF_TOOLS: prints a folder like the build's environment, whose libraries are for AArch64.
# They are older than environment.yml's, and partly Debian's, since mirrors of conda-forge have few for it.
aarch64_environment() {
  local conda folder sources part
  conda=$(CONDA_SUBDIR=linux-aarch64 environment aarch64 'openblas=0.3.30=pthreads*' zlib=1.3) || return
  folder=$conda/debian/usr sources=$conda/debian/usr/src/googletest
  [[ -e $folder/.complete && -e $folder/include/pcre2.h ]] || (
    rm -rf "$conda/debian"
    unpack_arm64 "$conda/debian" libc6 libjson-c5 libjson-c-dev libpcre2-8-0 libpcre2-dev googletest &&
      cp -rs "$conda"/{include,lib} "$sources"/google{test,mock}/include "$folder" || exit
    # The archives need a newer glibc than the compiler's, which a shared library finds only when it runs.
    ln -s aarch64-linux-gnu/libjson-c.so.5 "$folder/lib/libjson-c.a"
    ln -s aarch64-linux-gnu/libpcre2-8.so.0 "$folder/lib/libpcre2-8.a"
    # Before 0.17, json-c has no such error.
    grep -q json_tokener_error_memory "$folder/include/json-c/json_tokener.h" ||
      echo '#define json_tokener_error_memory ((enum json_tokener_error)-1)' >>"$folder/include/json-c/json_tokener.h"
    [[ -e $conda/debian/lib ]] || ln -s usr/lib "$conda/debian/lib"
    for part in gtest-all gtest_main gmock-all; do
      "$1-g++" -std=c++17 -c "-I$folder/include" "-I$sources/googletest" "-I$sources/googlemock" \
        "$sources"/*/src/$part.cc -o "$folder/$part.o" && "$1-ar" rc "$folder/lib/lib${part%-all}.a" "$folder/$part.o" || exit
    done
    touch "$folder/.complete"
  ) >&2 || return
  ln -sfn "$tools/bin" "$folder/bin" && echo "$folder"
}

# on_aarch64 PROCESSOR OPTION...
on_aarch64() {
  local cross folder
  cross=$(environment cross gxx_impl_linux-aarch64=14 sysroot_linux-aarch64=2.17)/bin/aarch64-conda-linux-gnu &&
    folder=$(aarch64_environment "$cross") || return
  compiler=$cross-gcc c_suites neon --platforms=//ci/bazel:linux_aarch64 --extra_toolchains=//ci/bazel:cross \
    --platform_suffix=aarch64 --experimental_convenience_symlinks=ignore "--repo_env=TENUTO_ENVIRONMENT=$folder" \
    "--repo_env=TENUTO_PCRE2=$folder" \
    --linkopt=-Wl,--allow-shlib-undefined "--linkopt=-Wl,-rpath,$(dirname "$("$cross-gcc" -print-file-name=libstdc++.so)")" \
    --linkopt=-pthread "--run_under=$(command -v qemu-aarch64) -cpu $1 -L ${folder%/usr}" "${@:2}"
}

# QEMU itself aborts when the child of a fork starts a thread.
without_forks='--test_filter=-Threads.*OfAFork*'

variant_aarch64() { on_aarch64 cortex-a53 "$without_forks" "$@"; }

# Only quantized products use the extension. OpenBLAS has other kernels for this processor too.
variant_dotprod() { on_aarch64 neoverse-n1 '--test_filter=*Blocks.*Multiply*:QuantizedProduct.*:Contract.ProductsOfManyBlocks' "$@"; }

variant_sse2() { c_suites sse2 "--run_under=$(command -v qemu-x86_64) -cpu qemu64" "$without_forks" "$@"; }

run_variants "aarch64 dotprod sse2" "${@:2}"
