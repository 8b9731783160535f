"""Builds the kernels once for each target of runtime/processor.h."""

load("//ci/bazel:rules.bzl", "c_library")

_SETS = {
    "avx2": ["-march=x86-64-v3", "-mtune=generic"],
    "avx512": ["-march=x86-64-v4", "-mtune=generic", "-mprefer-vector-width=512"],
    "neon": [],
    "sse2": ["-march=x86-64"],
}

# Each name begins with that of the set that it extends.
_EXTENSIONS = {
    "avx2_vnni": ["-mavxvnni"],
    "avx512_bf16": ["-mavx512bf16"],
    "avx512_vnni": ["-mavx512vnni"],
    "neon_dotprod": ["-march=armv8.2-a+dotprod"],
}

# One set of each processor family, which ci/sanitizers.sh runs.
_SANITIZED = ["avx2", "neon"]

_VECTORISING = [
    "-O3",
    "-fno-trapping-math",  # lets a selection compute both sides
    "-fno-thread-jumps",  # or a chain of selections becomes branches that no longer vectorise
    "-fcx-fortran-rules",  # complex products without a library call
    "-Wno-tautological-compare",  # the test for NaN is compiled for integers too
]

# Bazel compiles a file again whenever a header is added to those that it may see. So a family's kernels see only their
# own folder and runtime/, and these, the slowest to build, do not see the contracts of the fused kernels.
_WITHOUT_CONTRACTS = ["gemm", "map", "quant", "random", "reduce", "runtime"]

# The headers that a family sees of another.
_BORROWED = {"attention": ["gemm/panel_kernel.h"]}

# tests/backends/intrinsics/emulation.h puts those of SSE2 in their place.
_NOT_EMULATED = ["map/cast_kernel.c", "map/elementwise_kernel.c"]

def _headers(family):
    native.cc_library(
        name = family + "_headers",
        textual_hdrs = native.glob([folder + "/*." + kind for folder in (family, "runtime") for kind in ("h", "inc")]) + _BORROWED.get(family, []),
        deps = [
            "//core/kernels:backend" if family in _WITHOUT_CONTRACTS else "//core/kernels",
            "//core/quant:blocks",
            "//core/table:kernels",
        ],
    )

def _emulated(build, file, target, headers):
    """A build that needs only SSE2, for the tests."""
    c_library(
        name = build + "_emulated",
        srcs = [file],
        copts = _SETS["sse2"] + ["-O1", "-w", "-Wno-psabi", "-DEMULATES_" + target, "-include", "tests/backends/intrinsics/emulation.h"],
        tags = ["manual"],
        deps = headers + ["//tests/backends/intrinsics:emulation"],
    )
    return build + "_emulated"

def kernel_sets(name, srcs, exact_srcs, extensions):
    """The builds that the target processor family has.

    Args:
      name: of the library that holds them all.
      srcs: the kernels, each in its family's folder.
      exact_srcs: those in which the compiler may not fuse a multiplication and an addition.
      extensions: for some kernels, the extensions for which they are built as well.
    """
    for family in {file.split("/")[0]: None for file in srcs}:
        _headers(family)

    builds = {"aarch64": [], "emulated": [], "x86_64": []}
    for file in srcs:
        fusing = [] if file in exact_srcs else ["-ffp-contract=fast"]
        headers = [file.split("/")[0] + "_headers"]
        for target in list(_SETS) + extensions.get(file, []):
            isa = target.split("_")[0]
            build = file.removesuffix("kernel.c").replace("/", "_") + target
            c_library(
                name = build,
                srcs = [file],
                copts = _VECTORISING + _SETS[isa] + fusing + _EXTENSIONS.get(target, []),
                is_sanitized = isa in _SANITIZED,
                tags = ["manual"],
                deps = headers,
            )
            builds["aarch64" if isa == "neon" else "x86_64"].append(build)
            if target in ("sse2", "avx2"):
                builds["emulated"].append(build)
            elif isa != "neon" and file not in _NOT_EMULATED:
                builds["emulated"].append(_emulated(build, file, target, headers))

    native.cc_library(
        name = name,
        deps = select({
            "//ci/bazel:aarch64": builds["aarch64"],
            "//ci/bazel:intrinsics": builds["emulated"],
            "//conditions:default": builds["x86_64"],
        }),
    )
