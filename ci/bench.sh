# shellcheck shell=bash disable=SC2154
# Installs the peers, and runs the benchmark.

[[ ${1:-} == launches ]] && stage && exec "$tools/bin/python" -m bench.launches
[[ ${1:-} == hosts ]] && stage && use_mpi && exec "$tools/bin/python" -m bench.hosts "${@:2}"

peers=$(environment_from bench bench/environment.yml)/bin/python
# conda-forge has no TBLIS for Python, and its authors have no wheel for some machines.
"$peers" -c 'import pytblis' 2>/dev/null || "$peers" -m pip install --quiet --only-binary=:all: pytblis==0.0.16 ||
  echo "TBLIS is left out"
stage && use_rust && exec "$peers" -m bench.compare "$@"
