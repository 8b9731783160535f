"""Finds a CUDA Toolkit. Without one, the targets that need it are skipped."""

# What the headers of the driver and of NVIDIA's libraries include. The whole folder would slow every sandbox down.
_HEADERS = """
builtin_types.h crt/host_defines.h cuComplex.h cublas_api.h cublas_v2.h cuda.h cuda_bf16.h cuda_bf16.hpp
cuda_device_runtime_api.h cuda_fp16.h cuda_fp16.hpp cuda_runtime_api.h device_types.h driver_types.h library_types.h
nv/detail/__preprocessor nv/detail/__target_macros nv/target nvrtc.h surface_types.h texture_types.h
cublasLt.h cufft.h cusolverDn.h cusolver_common.h vector_functions.h vector_functions.hpp vector_types.h
""".replace("\n", " ").strip().split(" ")

def _find_root(context):
    nvcc = context.which("nvcc")
    beside_nvcc = str(nvcc.realpath.dirname.dirname) if nvcc else None
    for root in [context.getenv("CUDA_HOME"), context.getenv("CUDA_PATH"), beside_nvcc, "/usr/local/cuda"]:
        if root and all([context.path(root + "/include/" + name).exists for name in ["cuda.h", "nvrtc.h", "cublas_v2.h", "cufft.h", "cusolverDn.h"]]):
            return root
    return ""

def _major_version(context, root):
    version = context.read(root + "/include/cuda.h").partition("#define CUDA_VERSION ")[2].partition("\n")[0]
    return int(version.strip()) // 1000

def _library_version(context, header, macro):
    return int(context.read(header).partition("#define {} ".format(macro))[2].partition("\n")[0].strip())

def _cuda(context):
    wanted = context.getenv("TENUTO_CUDA") not in ["", "0"]
    root = _find_root(context) if wanted else ""
    if root:
        for header in _HEADERS:
            if context.path(root + "/include/" + header).exists:
                context.symlink(root + "/include/" + header, "include/" + header)
    else:
        # buildifier: disable=print
        print("Skipping CUDA: " + ("no toolkit was found" if wanted else "TENUTO_CUDA turns it off"))

    constants = {
        "CUDA_FOUND": bool(root),
        "CUDA_MAJOR": _major_version(context, root) if root else 0,
        "CUDA_ROOT": root,
        "CUFFT_MAJOR": _library_version(context, root + "/include/cufft.h", "CUFFT_VER_MAJOR") if root else 0,
        "CUSOLVER_MAJOR": _library_version(context, root + "/include/cusolver_common.h", "CUSOLVER_VER_MAJOR") if root else 0,
        "HAS_CUDNN": bool(root) and context.path(root + "/include/cudnn_graph.h").exists,  # only a test wants it
        "HOST_CXX": context.getenv("TENUTO_ENVIRONMENT", "/usr") + "/bin/g++",
        "NEEDS_CUDA": [] if root else ["@cuda//:unavailable"],
    }
    context.file("toolkit.bzl", "".join(["{} = {}\n".format(name, repr(value)) for name, value in constants.items()]))
    context.template("BUILD.bazel", Label(":cuda.BUILD"))

cuda = repository_rule(implementation = _cuda, local = True)
