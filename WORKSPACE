workspace(name = "tenuto")

load("//ci/bazel:cuda.bzl", "cuda")
load("//ci/bazel:environment.bzl", "environment")
load("//ci/bazel:pcre2.bzl", "pcre2")
load("//ci/bazel:simde.bzl", "simde")

environment(name = "environment")

cuda(name = "cuda")

pcre2(name = "pcre2")

simde(name = "simde")

# Bazel 7 loads these three even where nothing uses them. Stubs keep the build offline.
local_repository(
    name = "rules_cc",
    path = "ci/bazel/stubs",
)

local_repository(
    name = "rules_python",
    path = "ci/bazel/stubs",
)

local_repository(
    name = "bazel_skylib",
    path = "ci/bazel/stubs",
)
