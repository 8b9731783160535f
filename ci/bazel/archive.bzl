"""Makes a static library that shows the linker no more than its shared twin does."""

# The library is linked into few objects, so that all its other symbols can be local: a program may then have its own
# OpenBLAS, zlib, json-c or PCRE2. libgcc goes in too, since an older one knows fewer features of the processor.
# The models are an object of their own, which the linker leaves out of a program that uses none. What they need of the
# other stays global, under names with a dot, which no program can have.
_COMMAND = """
set -eo pipefail
work=$(mktemp -d)
link() {{ {tools}gcc -r -nostdlib -fuse-ld=bfd -specs=builtin.specs -Wl,-d,--force-group-allocation,-z,noexecstack "$@" -lgcc; }}
link -o $work/tenuto.o {base}
link -o $work/models.o {rest}
{tools}nm -g --defined-only -j $work/tenuto.o >$work/defined
{tools}nm -D --defined-only --without-symbol-versions -j {shared} >$work/exports
{tools}nm -u -j $work/models.o | grep -Fxf $work/defined | grep -Fxvf $work/exports | sed 's/.*/& tenuto.&/' >$work/renamed
cut -d' ' -f2 $work/renamed >>$work/exports
for object in $work/tenuto.o $work/models.o; do
  {tools}objcopy --redefine-syms=$work/renamed --keep-global-symbols=$work/exports --strip-debug $object
done
{tools}ar crsD {archive} $work/tenuto.o $work/models.o
rm -r $work
"""

def _libraries(target):
    return [library for input in target[CcInfo].linking_context.linker_inputs.to_list() for library in input.libraries]

def _file(library):
    return library.pic_static_library or library.static_library

def _arguments(libraries):
    ours = [_file(library).path for library in libraries if library.alwayslink]
    others = [_file(library).path for library in libraries if not library.alwayslink]
    return " ".join(["-Wl,--whole-archive"] + ours + ["-Wl,--no-whole-archive"] + others)

def _sealed_archive(context):
    archive = context.actions.declare_file(context.attr.out)
    whole, base = _libraries(context.attr.library), _libraries(context.attr.base)
    context.actions.run_shell(
        inputs = [_file(library) for library in whole] + [context.file.shared],
        outputs = [archive],
        command = _COMMAND.format(
            archive = archive.path,
            base = _arguments(base),
            rest = _arguments([library for library in whole if library not in base]),
            shared = context.file.shared.path,
            tools = context.attr._toolchain[cc_common.CcToolchainInfo].compiler_executable.removesuffix("gcc"),
        ),
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([archive]))]

sealed_archive = rule(
    implementation = _sealed_archive,
    attrs = {
        "base": attr.label(providers = [CcInfo], doc = "The part of it that every program gets."),
        "library": attr.label(providers = [CcInfo], doc = "What goes in, with what it uses of its dependencies."),
        "out": attr.string(doc = "The archive's file name."),
        "shared": attr.label(allow_single_file = True, doc = "The library whose exports stay global."),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
)
