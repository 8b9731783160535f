// Finds an operator among the families.
#include <string.h>

#include "core/models/onnx/operator.h"

// Those of this folder.
#define OWN_FAMILIES FAMILY(basics) FAMILY(control) FAMILY(microsoft) FAMILY(microsoft_quantized) FAMILY(sequences)

#define FAMILY(name) extern const tn_onnx_family tn_onnx_##name##_family;
OWN_FAMILIES
#include "core/models/onnx/operators/families.h"
#undef FAMILY

#define FAMILY(name) &tn_onnx_##name##_family,
static const tn_onnx_family *const families[] = {OWN_FAMILIES
#include "core/models/onnx/operators/families.h"
};

static bool serves(const tn_onnx_operator *op, const char *domain, const char *name, int32_t opset) {
  return op->name[0] == name[0] && strcmp(op->name, name) == 0 && strcmp(op->domain ?: "", domain) == 0 &&
         opset >= op->first_opset && (!op->last_opset || opset <= op->last_opset);
}

const tn_onnx_operator *tn_onnx_find_operator(const char *domain, const char *name, int32_t opset) {
  for (size_t family = 0; family < sizeof families / sizeof *families; family++) {
    for (size_t i = 0; i < families[family]->count; i++) {
      if (serves(&families[family]->operators[i], domain, name, opset)) return &families[family]->operators[i];
    }
  }
  return NULL;
}
