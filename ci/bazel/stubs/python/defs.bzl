"""The native Python rules, under the names that Bazel's own files load."""

py_binary = native.py_binary
py_test = native.py_test
