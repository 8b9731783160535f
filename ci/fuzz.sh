# shellcheck shell=bash disable=SC2154
# Runs libFuzzer targets side by side, under ASan and UBSan: fuzz [SECONDS] [TARGET...]. What they find is kept for the
# next run.

seconds=600
[[ ${1:-} =~ ^[0-9]+$ ]] && seconds=$1 && shift
readers=(safetensors index gguf npy npz)
known=("${readers[@]}" calls einsum language onnx tokenizer)
targets=("$@")
(($#)) || targets=("${known[@]}")
for target in "${targets[@]}"; do
  [[ " ${known[*]} " == *" $target "* ]] || { echo "no target $target; the targets are ${known[*]}" >&2 && exit 2; }
done
clang=${CLANG:-clang}
command -v "$clang" >/dev/null || { echo "$clang is missing: install clang and its compiler-rt" >&2 && exit 1; }

folder=$workspace/fuzz
mkdir -p "$folder"/{include,objects,files}
ln -sf "$tools"/include/{json-c,zlib.h,zconf.h,cblas.h,openblas_config.h} "$pcre2/include/pcre2.h" "$folder/include"
bazel build --noshow_progress //abi:generate //core/kernels:version_source //core/models:generate_unicode //core/table:generate_{table,kernels} //tests/hardening:generate

# clang alone takes NULL + 0, the end of an empty list, for an overflow.
sanitizers=("-fsanitize=fuzzer,address,undefined" -fno-sanitize=pointer-overflow -fno-sanitize-recover=all)
# The first macro, which gcc defines by itself, turns off the reuse of memory. The second leaves only the kernels of the
# lowest instruction set to be built.
flags=(-std=c11 -gline-tables-only -w -fno-strict-aliasing -D_GNU_SOURCE -D__SANITIZE_ADDRESS__
  "-D__builtin_cpu_supports(feature)=0" -I. -Ibazel-bin -Ibazel-bin/abi/include "-I$folder/include" "${sanitizers[@]}")

# compile SOURCE...: sets `objects`. It keeps each that is newer than all that it was made from.
compile() {
  local source object needs level
  objects=()
  for source; do
    object=$folder/objects/${source//\//-}.o
    objects+=("$object")
    if [[ -e $object ]]; then
      mapfile -t needs < <(grep -oE '[^ ]+\.(c|h|inc)\b( |$)' "${object%.o}.d" | tr -d ' ')
      [[ $(find ci/fuzz.sh "${needs[@]}" -newer "$object" 2>&1) ]] || continue
    fi
    level=-O1
    [[ $source == *_kernel.c ]] && level=-O0 # unrolled and instrumented, they take minutes
    printf '%s\0' "$source" "$level" -o "$object"
  done >"$folder/stale"
  xargs -0 -r -n 4 -P "$(nproc)" "$clang" "${flags[@]}" -MMD -c <"$folder/stale"
}

# build TARGET: sets `options` too.
build() {
  local library
  mkdir -p "$folder/$1".{corpus,seeds}
  if [[ " ${readers[*]} " == *" $1 "* ]]; then
    # The readers use no operation, so they need only the layers below those.
    compile core/{base/*,tensor/*,files/{*_read,dictionary,faults,fetching,file,fp8,input,json,reading,region}}.c
    "$clang" "${flags[@]}" "-DREADER=tn_read_$1" tests/fuzz/reader.c "${objects[@]}" "$tools"/lib/lib{json-c,z}.a -o "$folder/$1"
    "$tools/bin/python" -B tests/python/file_samples.py "$folder/$1.seeds"
    options=(-max_len=4096 -malloc_limit_mb=16) # no input of 4 KB justifies more, even compressed
    return
  fi
  if [[ $1 == tokenizer ]]; then
    # It reaches the operations only to make and read a tensor, which the target does without.
    compile core/{base/*,tensor/*,models/*,models/tokenizer/*,files/{*_read,dictionary,faults,fetching,file,fp8,input,json,reading,recognising,region}}.c \
      core/dispatch/temporaries.c bazel-bin/core/models/tokenizer/unicode_tables.c tests/fuzz/tokenizer.c
    "$clang" "${sanitizers[@]}" "${objects[@]}" "$tools"/lib/lib{json-c,z}.a "$pcre2/lib/libpcre2-8.a" -o "$folder/$1"
    "$tools/bin/python" -B -m tests.support.vocabularies "$folder/$1.seeds"
    options=(-max_len=4096 -malloc_limit_mb=64)
    return
  fi
  mapfile -t library < <(find abi core backends/cpu -name '*.c')
  compile "${library[@]}" bazel-bin/{abi/operations,core/kernels/version,core/table/table,tests/hardening/exports}.c \
    bazel-bin/core/models/tokenizer/unicode_tables.c tests/{hardening,support}/*.c "tests/fuzz/$1.c"
  # The other sets' tables are named, but never chosen.
  "${compiler%gcc}nm" -u "${objects[@]}" | sed -n 's/.* \(tn_.*_avx.*\)/--defsym=\1=0/p' | sort -u >"$folder/absent.flags"
  "$clang" "${sanitizers[@]}" "${objects[@]}" "$tools"/lib/lib{json-c,z,openblas}.a "$pcre2/lib/libpcre2-8.a" \
    "-Wl,@tests/hardening/heap.flags,@$folder/absent.flags" -o "$folder/$1"
  [[ $1 != einsum ]] || printf '...ab, ...bb,c,->...a' >"$folder/$1.seeds/equation"
  options=(-max_len=512 -len_control=0)
  if [[ $1 == language ]]; then
    "$tools/bin/python" -B -m tests.support.language_samples "$folder/$1.seeds"
    options=(-max_len=8192 -malloc_limit_mb=256)
  fi
  [[ $1 == onnx ]] || return 0
  "$tools/bin/python" -B -m tests.support.onnx_models "$folder/$1.seeds"
  options=(-max_len=8192)
}

fuzzers=()
for target in "${targets[@]}"; do
  build "$target"
  (cd "$folder/files" && TENUTO_NUM_THREADS=1 exec "../$target" "-max_total_time=$seconds" -timeout=20 "${options[@]}" \
    "-artifact_prefix=$folder/$target-" "../$target".{corpus,seeds} 2>"../$target.log") &
  fuzzers+=($!)
done

status=0
for place in "${!targets[@]}"; do
  target=${targets[place]}
  if wait "${fuzzers[place]}"; then
    awk -v target="$target" '$2 == "DONE" { printf "%-12s clean after %s inputs, with %s edges covered\n", target, substr($1, 2), $4 }' \
      "$folder/$target.log"
  else
    echo "$target failed: see $folder/$target.log"
    status=1
  fi
done
exit "$status"
