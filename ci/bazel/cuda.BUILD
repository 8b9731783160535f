load(":toolkit.bzl", "NEEDS_CUDA")

package(default_visibility = ["//visibility:public"])

constraint_setting(name = "availability")

# No platform has this. It stands for @platforms//:incompatible, whose package would need a download.
constraint_value(
    name = "unavailable",
    constraint_setting = ":availability",
)

# Whatever depends on this is skipped where there is no toolkit.
cc_library(
    name = "headers",
    hdrs = glob(
        ["include/**"],
        allow_empty = True,
    ),
    includes = ["include"],
    target_compatible_with = NEEDS_CUDA,
)
