// Products of plain matrices of float32, half floats or bytes: those of neural networks. Narrow operands are multiplied
// as they are, and the panels of a weight are kept from call to call.
#ifndef TENUTO_BACKENDS_CPU_GEMM_PANEL_PRODUCT_H
#define TENUTO_BACKENDS_CPU_GEMM_PANEL_PRODUCT_H

#include "backends/cpu/gemm/panel_plan.h"

// For a plan that has been started. It sets the contraction's epilogue to NULL if it has run that tile by tile.
tensor_status tn_multiply_by_panels(tn_panel_plan *plan);

#endif
