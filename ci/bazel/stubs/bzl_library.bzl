"""Bazel's own files load this rule, and no target of ours needs it."""

def bzl_library(**_attributes):
    pass
