"""A shared library that stands in for NVIDIA's of the same name."""

load("//ci/bazel:rules.bzl", "WARNINGS")

def double(name, needs = [], deps = [], **attributes):
    """It brings its own C++ runtime, so that any interpreter can load it. `needs` lists the doubles that it calls."""
    native.cc_binary(
        name = name,
        additional_linker_inputs = needs,
        # Sanitizers, shadow stacks and fortified jumps cannot follow a switch between fibers.
        copts = WARNINGS + ["-O1", "-fno-sanitize=all", "-fcf-protection=none", "-U_FORTIFY_SOURCE"],
        features = ["-default_link_libs"],
        linkopts = ["$(location {})".format(library) for library in needs] + [
            "-fno-sanitize=all",
            "-Wl,-soname," + name,
            "-Wl,-rpath,$$ORIGIN",
            "-Wl,-z,nodelete,-z,defs,-Bsymbolic-functions,--exclude-libs,ALL",
            "-l:libstdc++.a",
            "-static-libgcc",
            "-pthread",
            "-ldl",
            "-Wl,--push-state,--no-as-needed,-lm,--pop-state",  # kernels find their maths through the driver
        ],
        linkshared = True,
        deps = [":control", "@cuda//:headers"] + deps,
        **attributes
    )
