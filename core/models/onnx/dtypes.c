#include "core/models/onnx/graph.h"

// In the order of TensorProto.DataType.
static const struct {
  const char *name;
  tn_dtype dtype;
} types[] = {
    {"undefined", TN_NO_DTYPE},
    {"float", TN_F32},
    {"uint8", TN_U8},
    {"int8", TN_I8},
    {"uint16", TN_U16},
    {"int16", TN_I16},
    {"int32", TN_I32},
    {"int64", TN_I64},
    {"string", TN_NO_DTYPE},
    {"bool", TN_BOOL},
    {"float16", TN_F16},
    {"double", TN_F64},
    {"uint32", TN_U32},
    {"uint64", TN_U64},
    {"complex64", TN_C64},
    {"complex128", TN_C128},
    {"bfloat16", TN_BF16},
    {"float8e4m3fn", TN_NO_DTYPE},
    {"float8e4m3fnuz", TN_NO_DTYPE},
    {"float8e5m2", TN_NO_DTYPE},
    {"float8e5m2fnuz", TN_NO_DTYPE},
    {"uint4", TN_NO_DTYPE},
    {"int4", TN_NO_DTYPE},
    {"float4e2m1", TN_NO_DTYPE},
    {"float8e8m0", TN_NO_DTYPE},
    {"uint2", TN_NO_DTYPE},
    {"int2", TN_NO_DTYPE},
    {"float6e2m3", TN_NO_DTYPE},
    {"float6e3m2", TN_NO_DTYPE},
};

static bool is_listed(int64_t data_type) {
  return data_type >= 0 && data_type < (int64_t)(sizeof types / sizeof *types);
}

tn_dtype tn_onnx_dtype_of(int64_t data_type) { return is_listed(data_type) ? types[data_type].dtype : TN_NO_DTYPE; }

const char *tn_onnx_type_name(int64_t data_type) { return is_listed(data_type) ? types[data_type].name : "unknown"; }

int64_t tn_onnx_data_type(tn_dtype dtype) {
  int64_t data_type = 0;
  while (types[data_type].dtype != dtype) data_type++;
  return data_type;
}
