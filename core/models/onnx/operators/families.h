// One line for each TN_ONNX_FAMILY of this folder. table.c includes it twice.
