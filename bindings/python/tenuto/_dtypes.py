"""The dtypes."""

from . import _native as native
from ._errors import DTypeError

__all__ = [
    "DType",
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "iq4_nl",
    "iq4_xs",
    "mxfp4",
    "q2_k",
    "q3_k",
    "q4_0",
    "q4_1",
    "q4_k",
    "q5_0",
    "q5_1",
    "q5_k",
    "q6_k",
    "q8_0",
    "q8_1",
    "q8_k",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


class DType:
    """The type of a tensor's elements. Wherever one is asked for, its name will do."""

    __slots__ = ()
    __module__ = "tenuto"

    def __init__(self, *arguments: object) -> None:
        raise DTypeError("DType: name one, such as tenuto.float32")

    @property
    def name(self) -> str:
        """Such as "float32"."""
        return native.tensor_dtype_name(self)

    @property
    def itemsize(self) -> int:
        """The bytes of one element, or of one block of a quantized dtype."""
        return native.tensor_dtype_bytes(self)

    @property
    def block_length(self) -> int:
        """The elements in those bytes: 32 or 256 for a quantized dtype, and otherwise 1."""
        return native.tensor_dtype_block_length(self)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"tenuto.{self.name}"

    def __reduce__(self) -> str:
        return self.name


BY_CONSTANT: dict[int, DType] = {}


def _define(constant: int) -> DType:
    return BY_CONSTANT.setdefault(constant, object.__new__(DType))


bool = _define(native.TENSOR_BOOL)
int8 = _define(native.TENSOR_I8)
int16 = _define(native.TENSOR_I16)
int32 = _define(native.TENSOR_I32)
int64 = _define(native.TENSOR_I64)
uint8 = _define(native.TENSOR_U8)
uint16 = _define(native.TENSOR_U16)
uint32 = _define(native.TENSOR_U32)
uint64 = _define(native.TENSOR_U64)
float16 = _define(native.TENSOR_F16)
bfloat16 = _define(native.TENSOR_BF16)
float32 = _define(native.TENSOR_F32)
float64 = _define(native.TENSOR_F64)
complex64 = _define(native.TENSOR_C64)
complex128 = _define(native.TENSOR_C128)

q4_0 = _define(native.TENSOR_Q4_0)
q4_1 = _define(native.TENSOR_Q4_1)
q5_0 = _define(native.TENSOR_Q5_0)
q5_1 = _define(native.TENSOR_Q5_1)
q8_0 = _define(native.TENSOR_Q8_0)
q8_1 = _define(native.TENSOR_Q8_1)
q2_k = _define(native.TENSOR_Q2_K)
q3_k = _define(native.TENSOR_Q3_K)
q4_k = _define(native.TENSOR_Q4_K)
q5_k = _define(native.TENSOR_Q5_K)
q6_k = _define(native.TENSOR_Q6_K)
q8_k = _define(native.TENSOR_Q8_K)
iq4_nl = _define(native.TENSOR_IQ4_NL)
iq4_xs = _define(native.TENSOR_IQ4_XS)
mxfp4 = _define(native.TENSOR_MXFP4)

native.set_dtype_constants({dtype: constant for constant, dtype in BY_CONSTANT.items()})


def to_dtype(described: object, function: str) -> DType:
    """The dtype of a name, or of one of NumPy's."""
    if (dtype := BY_CONSTANT.get(native.dtype_constant(described, function))) is None:
        raise DTypeError(f"{function}: expected a dtype, not {described!r}")
    return dtype
