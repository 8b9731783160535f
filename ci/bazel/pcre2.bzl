"""PCRE2, for tokenizers' patterns. It has an environment of its own, since SWIG brings another build of it."""

def _pcre2(context):
    root = context.getenv("TENUTO_PCRE2")
    if not root:
        fail("TENUTO_PCRE2 is not set: call Bazel as ./run bazel")
    context.symlink(root + "/include/pcre2.h", "include/pcre2.h")
    context.symlink(root + "/lib/libpcre2-8.a", "libpcre2-8.a")
    context.symlink(root + "/share/doc/pcre2/LICENCE.md", "linked-licenses/pcre2/LICENCE.md")
    context.file("BUILD.bazel", """package(default_visibility = ["//visibility:public"])

cc_library(
    name = "pcre2",
    srcs = ["libpcre2-8.a"],
    hdrs = ["include/pcre2.h"],
    includes = ["include"],
)

filegroup(
    name = "licenses",
    srcs = ["linked-licenses/pcre2/LICENCE.md"],
)
""")

pcre2 = repository_rule(implementation = _pcre2, local = True)
