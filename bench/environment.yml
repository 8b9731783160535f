# The peers of ./run bench.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - numpy=2.5
  - pytorch=2.13=cpu_mkl*
