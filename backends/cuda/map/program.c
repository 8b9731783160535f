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
    tn_print(source, "  %s r%d = %s(", type, i, function->name);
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

void tn_print_program(tn_string *source, const tn_program_description *self) {
  // The conversions of halves.cuh lose a NaN's sign.
  if (looks_at_signs(self)) tn_print(source, "#undef tn_widen_f16\n#undef tn_narrow_f16\n#undef tn_narrow_bf16\n");
  for (int i = 0; i < self->length; i++) {
    if (function_of(self, i)) tn_print(source, "%s", function_of(self, i)->definition);
  }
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
