load(":toolkit.bzl", "NEEDS_CUDA")

# Whatever depends on this is skipped where there is no toolkit.
cc_library(
    name = "headers",
    hdrs = glob(
        ["include/**"],
        allow_empty = True,
    ),
    includes = ["include"],
    target_compatible_with = NEEDS_CUDA,
    visibility = ["//visibility:public"],
)
