"""Tenuto: strided tensors and their gradients, from one small C library. It is an array API namespace."""

from . import (
    _autocast,
    _compiling,
    _creation,
    _dtypes,
    _errors,
    _files,
    _generator,
    _graphs,
    _inspection,
    _language,
    _models,
    _operations,
    _recording,
    _settings,
    _signatures,
    _tensor,
    autograd,
    cuda,
    indexed,
)
from ._autocast import *
from ._compiling import *
from ._creation import *
from ._dtypes import *
from ._errors import *
from ._files import *
from ._generator import *
from ._graphs import *
from ._inspection import *
from ._language import *
from ._models import *
from ._operations import *
from ._recording import *
from ._settings import *
from ._signatures import *
from ._tensor import Tensor
from .autograd import grad

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import amp, fft, init, linalg, mpi, nn, optim, profiler, utils
    from ._onnx import Model
else:

    def __getattr__(name):
        """Most programs need few of these modules, so each is imported on first use."""
        if name == "Model":
            return globals().setdefault(name, __import__("tenuto._onnx", fromlist=[name]).Model)
        if name.startswith("_"):
            raise AttributeError(f"module 'tenuto' has no attribute {name!r}")
        if name not in ("amp", "fft", "init", "linalg", "mpi", "nn", "optim", "profiler", "utils"):
            return __import__("tenuto._pytorch_names", fromlist=["*"]).look_up(name)
        return __import__(f"tenuto.{name}", fromlist=["*"])


__version__ = "0.1.0"
__array_api_version__ = _tensor.API_VERSIONS[-1]
__array_namespace_info__ = _inspection.Info

e = 2.718281828459045
pi = 3.141592653589793
inf = float("inf")
nan = float("nan")
newaxis = None

__all__ = ["Tensor", "amp", "autograd", "cuda", "fft", "grad", "indexed", "init", "linalg", "mpi", "nn", "optim"]
__all__ += ["Model", "profiler", "utils"]
__all__ += ["e", "inf", "nan", "newaxis", "pi"]
__all__ += _autocast.__all__
__all__ += _compiling.__all__
__all__ += _creation.__all__
__all__ += _dtypes.__all__
__all__ += _errors.__all__
__all__ += _files.__all__
__all__ += _generator.__all__
__all__ += _graphs.__all__
__all__ += _inspection.__all__
__all__ += _language.__all__
__all__ += _models.__all__
__all__ += _operations.__all__
__all__ += _recording.__all__
__all__ += _settings.__all__
__all__ += _signatures.__all__
__dir__ = __all__.copy
