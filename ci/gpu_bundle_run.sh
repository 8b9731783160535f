#!/usr/bin/env bash
# Runs Tenuto's GPU checks from an unpacked bundle: ./run [tests] [sanitizer] [bench], or all three.
# The machine needs the NVIDIA driver and a CUDA Toolkit, and for the benchmark Python 3.11 with NumPy and PyTorch.
set -uo pipefail
cd "$(dirname "$0")" || exit
export TENUTO_TEST_DEVICE=cuda PYTHONPATH=$PWD/prefix/lib/python
# Only the suite gets the bundle's C++ library, which Python's packages must not see.
suite_path=$PWD/runtime:$PWD/prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

suite() { LD_LIBRARY_PATH=$suite_path "$@" --gtest_brief=1; }

if ! report=$(suite ./suite --gtest_filter=Cuda.IsAvailable 2>&1); then
  echo "There is no GPU to test on. $(grep -o 'cuda_device_count: .*' <<<"$report" || echo "$report")" >&2
  exit 1
fi

# NVRTC works on one processor, so the suite is split. Each shard holds a context on the GPU.
sharded() {
  local shards jobs=() status=0 job
  shards=$(($(nproc) < 8 ? $(nproc) : 8))
  for ((shard = 0; shard < shards; shard++)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard suite "$@" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  return $status
}

# The sanitizer is slow, so it gets the tests that reach every kind of kernel and copy.
sanitize() {
  local tool sanitizer
  sanitizer=$(command -v compute-sanitizer || echo "${CUDA_HOME:-/usr/local/cuda}/bin/compute-sanitizer")
  for tool in memcheck racecheck synccheck; do
    TENUTO_CUDA_EXACT_BLOCKS=1 sharded "$sanitizer" --tool $tool --error-exitcode 1 --require-cuda-init no ./suite \
      --gtest_filter='Map.Joins*:Reduce.Any*:Reduce.Finds*:Scan.*:Order.*:Gather.*:Cuda.APosition*:Contract.Any*:Random.*:OptimizerStep.*:Cuda.Transfers*:Rows.*:Images.Our*:CudaAttention.*:CudaProduct.*:Fault.*:QuantizedProduct.*:Packs.*' || return
  done
}

(($#)) || set -- tests sanitizer bench
failures=()
for part in "$@"; do
  echo "== $part"
  case $part in
    tests) sharded ./suite && python3 examples/python/digits.py examples/data/digits.csv cuda ;;
    sanitizer) sanitize ;;
    bench) python3 -m bench.steps && python3 -m bench.compare --device cuda ;;
    *) echo "there is no part named $part" && false ;;
  esac || failures+=("$part")
done
((${#failures[@]} == 0)) || { echo "Failed: ${failures[*]}" && exit 1; }
echo "All passed"
