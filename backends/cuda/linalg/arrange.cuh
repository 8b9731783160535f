// Brings matrices to the form that cuSOLVER takes, and back. The plug-in has defined Real.
#include "backends/cuda/linalg/steps.h"

template <typename Item>
TN_SCALAR Item *at(const tn_stack &x, Index matrix, Index row, Index column) {
  return (Item *)(x.data + matrix * x.step + row * x.row_step + column * x.column_step);
}

TN_SCALAR void copy(const tn_step &s, Index matrix, Index row, Index column) {
  Index source = s.order ? s.order[matrix * s.rows + row] : row;
  bool is_dropped = (s.flags & TN_KEEPS_LOWER && column > row) || (s.flags & TN_KEEPS_UPPER && column < row);
  for (int part = 0; part < s.parts; part++) {
    Real x = part == 0 && source == column;
    if (column < s.from_columns) x = is_dropped ? 0 : at<Real>(s.from, matrix, source, column)[part];
    if (s.flags & TN_CONJUGATES && part) x = -x;
    bool is_screened = s.flags & TN_SCREENS ? x - x != 0 : s.flags & TN_SCREENS_NAN && x != x;
    if (is_screened) x = 0, s.is_bad[matrix] = 1;
    if (s.flags & TN_SPOILS && s.is_bad[matrix]) x = NAN;
    at<Real>(s.to, matrix, row, column)[part] = x;
  }
}

TN_SCALAR void permute(const tn_step &s, Index matrix) {
  int64_t *order = at<int64_t>(s.to, matrix, 0, 0), count = s.to.step / (int64_t)sizeof(int64_t);
  for (Index i = 0; i < count; i++) order[i] = i;
  for (Index i = 0; i < s.from_columns; i++) {
    int64_t pivot = *at<int32_t>(s.from, matrix, 0, i), row = order[i];
    if (pivot < 1 || pivot > count) s.info[matrix] = 1, pivot = i + 1;
    order[i] = order[pivot - 1], order[pivot - 1] = row;
  }
}

// A thread takes an element of `to`, whose adjacent ones go to adjacent threads.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_arrange(const tn_step s) {
  Index each = s.rows * s.columns, stride = (Index)gridDim.x * BLOCK_THREADS;
  bool is_column_major = s.to.row_step < s.to.column_step;
  for (Index i = (Index)blockIdx.x * BLOCK_THREADS + threadIdx.x; i < s.batch * each; i += stride) {
    Index matrix = i / each, place = i % each;
    Index row = is_column_major ? place % s.rows : place / s.columns;
    Index column = is_column_major ? place / s.rows : place % s.columns;
    if (s.step == TN_STEP_COPY) copy(s, matrix, row, column);
    if (s.step == TN_STEP_CLEAR) s.info[matrix] = s.is_bad[matrix] = 0;
    if (s.step == TN_STEP_LIST) *at<char *>(s.to, matrix, 0, 0) = at<char>(s.from, matrix, 0, 0);
    if (s.step == TN_STEP_NARROW)
      *at<int32_t>(s.to, matrix, 0, column) = (int32_t)*at<int64_t>(s.from, matrix, 0, column);
    if (s.step == TN_STEP_PERMUTE) permute(s, matrix);
    if (s.step == TN_STEP_CHECK_DIAGONAL) {
      const Real *x = at<Real>(s.from, matrix, column, column);
      if (x[0] == 0 && x[s.parts - 1] == 0) s.info[matrix] = 1;
    }
  }
}
