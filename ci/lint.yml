# The linters of ./run lint.
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1.0
  - clang=22.1.0
  - buildifier=8.5
  - ruff=0.16
  - mypy=2.3
  - numpy
  - shellcheck
