# The libraries that ./run test peers compares Tenuto with.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - numpy=2.5
  - pytorch=2.13=cpu_mkl*
  - scipy
  - scikit-learn>=1.8
  - pytest=9
  - gguf
  - onnx
  - onnxruntime
  - safetensors
  - tokenizers
  - transformers
  - llama.cpp=*=cpu*
