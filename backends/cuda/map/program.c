#include "backends/cuda/map/program.h"

#include <string.h>

void tn_describe_program(const tn_program *program, tn_program_description *self) {
  self->length = (uint16_t)program->length;
  memset(self->steps, 0, self->length * sizeof self->steps[0]);
  for (int i = 0; i < program->length; i++) {
    const tn_instruction *step = &program->instructions[i];
    self->steps[i].kind = step->kind;
    self->steps[i].dtype = step->dtype;
    if (step->kind < TN_CAST) continue;
    self->steps[i].operand_dtype = step->operand_dtype;
    self->steps[i].op = step->op;
    memcpy(self->steps[i].operands, step->operands, sizeof step->operands);
  }
}

static const tn_function_source *function_of(const tn_program_description *self, int index) {
  __auto_type step = &self->steps[index];
  if (step->kind == TN_CAST) return &tn_cast_sources[step->operand_dtype][step->dtype];
  return step->kind == TN_COMPUTE ? &tn_op_sources[step->op][step->operand_dtype] : NULL;
}

// Of quick.cuh or the toolkit.
static const char *quick_function_of(int op) {
  switch (op) {
    case TN_OP_ID_EXP: return "tn_quick_exp";
    case TN_OP_ID_EXP2: return "exp2f";
    case TN_OP_ID_EXPM1: return "expm1f";
    case TN_OP_ID_LOG: return "logf";
    case TN_OP_ID_LOG1P: return "log1pf";
    case TN_OP_ID_RSQRT: return "rsqrtf";
    case TN_OP_ID_ERF: return "erff";
    case TN_OP_ID_TANH: return "tn_quick_tanh";
    case TN_OP_ID_SIGMOID: return "tn_quick_sigmoid";
    case TN_OP_ID_SILU: return "tn_quick_silu";
    case TN_OP_ID_SOFTPLUS: return "tn_quick_softplus";
    case TN_OP_ID_GELU_ERF: return "tn_quick_gelu_erf";
    case TN_OP_ID_GELU_ERF_DERIVATIVE: return "tn_quick_gelu_erf_derivative";
    case TN_OP_ID_GELU_TANH: return "tn_quick_gelu_tanh";
    case TN_OP_ID_GELU_TANH_DERIVATIVE: return "tn_quick_gelu_tanh_derivative";
    default: return NULL;
  }
}

// Whether a value is only rounded to a half float, or multiplied and then rounded, which keeps its relative error.
static bool is_only_rounded(const tn_program_description *self, int index) {
  uint64_t carriers = 1ULL << index;
  for (int i = index + 1; i < self->length; i++) {
    __auto_type step = &self->steps[i];
    bool uses_it = false;
    for (int each = 0; function_of(self, i) && each < function_of(self, i)->operand_count; each++)
      uses_it |= carriers >> step->operands[each] & 1;
    if (!uses_it || (step->kind == TN_CAST && tn_is_half(step->dtype))) continue;
    if (step->kind == TN_CAST || step->op != TN_OP_ID_MULTIPLY) return false;
    carriers |= 1ULL << i;
  }
  return !(carriers >> (self->length - 1));
}

// NULL unless the step takes a half float to a half float, and there is a quicker way for those.
static const char *quick_function_at(const tn_program_description *self, int index) {
  __auto_type step = &self->steps[index];
  if (step->kind != TN_COMPUTE || step->operand_dtype != TN_F32 || !quick_function_of(step->op)) return NULL;
  __auto_type operand = &self->steps[step->operands[0]];
  bool is_of_halves = operand->kind == TN_CAST && tn_is_half(operand->operand_dtype) && is_only_rounded(self, index);
  return is_of_halves ? quick_function_of(step->op) : NULL;
}

// Returns how many constants it has.
static int write_body(const tn_program_description *self, tn_string *source) {
  int constants = 0;
  for (int i = 0; i < self->length; i++) {
    const char *type = tn_type_names[self->steps[i].dtype];
    const tn_function_source *function = function_of(self, i);
    if (self->steps[i].kind == TN_CONSTANT) {
      tn_print(source, "  %s r%d;\n  memcpy(&r%d, constants + %d, sizeof(%s));\n", type, i, i, 2 * constants++, type);
    }
    if (!function) continue;
    tn_print(source, "  %s r%d = %s(", type, i, quick_function_at(self, i) ?: function->name);
    for (int each = 0; each < function->operand_count; each++) {
      tn_print(source, "%sr%d", each ? ", " : "", self->steps[i].operands[each]);
    }
    tn_print(source, ");\n");
  }
  tn_print(source, "  return r%d;\n}\n", self->length - 1);
  return constants;
}

static bool looks_at_signs(const tn_program_description *self) {
  for (int i = 0; i < self->length; i++) {
    int op = self->steps[i].op;
    if (self->steps[i].kind == TN_COMPUTE && (op == TN_OP_ID_SIGNBIT || op == TN_OP_ID_COPYSIGN)) return true;
  }
  return false;
}

void tn_print_callees(tn_string *source, const tn_program_description *self) {
  // The conversions of halves.cuh lose a NaN's sign.
  if (looks_at_signs(self)) tn_print(source, "#undef tn_widen_f16\n#undef tn_narrow_f16\n#undef tn_narrow_bf16\n");
  for (int i = 0; i < self->length; i++) {
    if (function_of(self, i) && !quick_function_at(self, i)) tn_print(source, "%s", function_of(self, i)->definition);
  }
}

void tn_print_program(tn_string *source, const tn_program_description *self) {
  tn_print_callees(source, self);
  tn_print(source, "typedef %s Result;\nTN_SCALAR Result compute(const int64_t *constants",
           tn_type_names[self->steps[self->length - 1].dtype]);
  for (int i = 0; i < self->length; i++) {
    if (self->steps[i].kind == TN_LOAD) tn_print(source, ", %s r%d", tn_type_names[self->steps[i].dtype], i);
  }
  tn_print(source, ") {\n");
  int constants = write_body(self, source);
  tn_print(source, "constexpr int CONSTANTS = %d;\n", constants);
}

void tn_add_constants(tn_words *arguments, const tn_program *program) {
  for (const tn_instruction *step = program->instructions; step < program->instructions + program->length; step++) {
    if (step->kind != TN_CONSTANT) continue;
    memcpy(arguments->words + arguments->count, step->constant, sizeof step->constant);
    arguments->count += 2;
  }
  tn_add_word(arguments, 0);  // an array of no constants would not be C++
}
