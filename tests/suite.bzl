"""How the GoogleTest suites are built and run."""

load("//ci/bazel:rules.bzl", "WARNINGS")

def cases(name, srcs, deps = []):
    """Test cases, for one or more runs to link."""
    native.cc_library(
        name = name,
        testonly = True,
        srcs = srcs,
        copts = WARNINGS + ["-O0", "-U_FORTIFY_SOURCE"],  # GoogleTest's macros take long to optimise
        linkstatic = True,
        alwayslink = True,
        visibility = ["//tests:__subpackages__"],
        deps = ["//tests/support"] + deps,
    )

def run(name, deps, **attributes):
    """Runs cases against the library, linked in so that they can reach its insides."""
    native.cc_test(name = name, linkstatic = True, deps = deps + ["//abi"], **attributes)
