// A short way to write a long program.
#ifndef TENUTO_CORE_DISPATCH_TERMS_H
#define TENUTO_CORE_DISPATCH_TERMS_H

#include "core/dispatch/program.h"
#include "core/table/table.h"

// Terms of the program of a builder that is named `builder`. A number lasts to the end of its block.
#define TN_TERM(OP, ...) tn_program_apply(builder, &tn_ops[TN_OP_ID_##OP], (tn_value[]){__VA_ARGS__})
#define TN_REAL(number) tn_program_number(TN_F64, &(double){number})
#define TN_WHOLE(number) tn_program_number(TN_I64, &(int64_t){number})

#endif
