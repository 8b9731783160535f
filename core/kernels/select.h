// Kernels that choose elements. Their order is that of core/scalar/order.h.
//
// TN_FUSED_SELECT has the inputs x [lines, length], of any dtype that has an order, and int64 ranks [lines, k], each
// below the length. Its output is a row-major [lines, k] of x's dtype, and gets the element that would have each rank
// if its line were sorted. A zero may lose its sign, and a NaN its payload. It has no settings.
//
// TN_FUSED_RUNNING_EXTREME has a row-major input [outer, length, inner] of an ordering dtype, and a row-major int64
// output of that shape. Along the middle axis, each element gets the position of the last NaN so far or, if there is
// none, of the last of the largest or smallest elements so far.
//
// TN_FUSED_COMPRESS has an input of any dtype and a bool mask of its shape. Its output is the vector of the elements
// where the mask is true, in row-major order, and has room for just those.
//
// TN_FUSED_ADD_ROWS updates a real table [rows, width], to whose rows at the int64 positions [count] it adds those of
// the values [count, width], of the table's dtype. The inputs are the positions, which are taken as a scatter takes
// them, and the values. It sums in the working dtype and in a fixed order, and rounds once.
#ifndef TENUTO_CORE_KERNELS_SELECT_H
#define TENUTO_CORE_KERNELS_SELECT_H

#include "core/kernels/fused.h"

typedef struct {
  int32_t is_largest;
} tn_running_extreme_settings;

#endif
