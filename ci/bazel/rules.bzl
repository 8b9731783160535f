"""How Tenuto's C is compiled, and how code is generated from the operation table."""

WARNINGS = ["-Wall", "-Wextra", "-Werror"]

COPTS = WARNINGS + [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-U_FORTIFY_SOURCE",
    "-fno-stack-protector",
    "-fno-semantic-interposition",
    "-fno-strict-aliasing",  # a tensor's bytes are read as whichever type suits the loop
    "-fno-math-errno",
    "-ffp-contract=off",  # a vector loop and its scalar tail have to round alike
    "-Wshadow",
    "-Wstrict-prototypes",
]

# The checks mislead the compiler's warnings.
_INSTRUMENTED = ["-g1", "-w"]

def sanitizer_copts(is_sanitized, level = []):
    """What --config=asan or tsan adds. Code that is left out keeps the objects of an ordinary build."""
    return select({
        "//ci/bazel:asan": ["-fsanitize=address,undefined,float-cast-overflow"] + _INSTRUMENTED + level,
        "//ci/bazel:tsan": ["-fsanitize=thread"] + _INSTRUMENTED + level,
        "//conditions:default": [],
    }) if is_sanitized else []

def c_library(name, copts = [], exported = False, is_sanitized = True, **attributes):
    """A part of libtenuto. Its symbols are hidden unless it is `exported`."""
    native.cc_library(
        name = name,
        copts = COPTS + ([] if exported else ["-fvisibility=hidden"]) + copts + sanitizer_copts(is_sanitized, ["-O1"]),
        linkstatic = True,
        alwayslink = True,
        **attributes
    )

def plugin(name, deps):
    """A shared object that libtenuto loads on first use. The folder's exports.map names its exports."""
    native.cc_binary(
        name = name,
        additional_linker_inputs = ["exports.map"],
        features = ["-default_link_libs"],
        linkopts = ["-Wl,--version-script=$(location exports.map)", "-Wl,-z,defs", "-Wl,--as-needed", "-static-libgcc"],
        linkshared = True,
        visibility = ["//:__pkg__", "//tests:__subpackages__"],
        deps = deps + ["//core/kernels:version"],
    )

def generate(name, script, outs, srcs = [], imports = [], **attributes):
    """Runs a Python script that may import the operation table and `imports`. Its arguments are `srcs`, then `outs` by name."""
    native.genrule(
        name = name,
        srcs = [script, "//core/table:table_files"] + imports + srcs,
        outs = sorted(outs),
        cmd = "PYTHONPATH=. $(location @environment//:bin/python) -B -P $(location {}) {} $(OUTS)".format(
            script,
            " ".join(["$(locations {})".format(source) for source in srcs]),
        ),
        tools = ["@environment//:bin/python"],
        **attributes
    )

def swig(name, flags, out, srcs = [], **attributes):
    """Runs SWIG on the one interface file. `flags` ends with the option that names the output."""
    header = "//abi:include/tenuto/tenuto.h"
    native.genrule(
        name = name,
        srcs = ["//abi:tenuto.i", header] + srcs,
        outs = [out],
        cmd = " ".join([
            "$(location @environment//:bin/swig) -Werror -DSWIGWORDSIZE64 -I. -I$(GENDIR) -outdir $(@D)",
            "-I$$(dirname $$(dirname $(location {})))".format(header),
            flags,
            "$@ $(location //abi:tenuto.i)",
        ]),
        tools = ["@environment//:bin/swig"],
        **attributes
    )

def extension(name, srcs, deps, copts = [], **attributes):
    """A module for an interpreter to load. It finds libtenuto, or a link to it, in its own folder."""
    native.cc_binary(
        name = name,
        srcs = srcs,
        copts = ["-fvisibility=hidden"] + copts,
        features = ["-default_link_libs"],
        # As a dependency, the library would leave Bazel's own search paths in the module.
        additional_linker_inputs = ["//abi:libtenuto.so.1"],
        linkopts = [
            "$(location //abi:libtenuto.so.1)",
            "-Wl,-rpath,$$ORIGIN",
            "-Wl,--as-needed",
            "-static-libgcc",
        ],
        linkshared = True,
        deps = ["//abi:header"] + deps,
        **attributes
    )
