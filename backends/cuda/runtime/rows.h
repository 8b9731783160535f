// The host's side of rows.cuh, for kernels that work along one axis, as softmax does.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_ROWS_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_ROWS_H

#include "backends/cuda/runtime/launch.h"

enum { TN_ROW_OPERANDS = 6 };

// How threads take the rows, which is all that a source knows of the shape. rows.cuh explains each.
typedef struct {
  uint16_t threads, block;
  uint8_t pack, packs, is_wide, is_ragged, is_across;
} tn_rows_form;

typedef struct {
  const tn_tensor *operands[TN_ROW_OPERANDS];
  int64_t count, columns;
  char *starts[TN_ROW_OPERANDS];
  int64_t steps[TN_ROW_OPERANDS];  // between columns
  char *staged[TN_ROW_OPERANDS];
  tn_rows_form form;
  tn_loops nest;  // over the rows
} tn_rows;

// False for rows so few and long that the reductions of a composite, which share one among blocks, are quicker.
// The axis counts from the end.
bool tn_rows_suit(const tn_tensor *x, int axis);

// Each operand has its own number of columns, and its other axes broadcast to the first's. Any other may be NULL.
void tn_list_rows(tn_rows *rows, const tn_tensor *const operands[TN_ROW_OPERANDS], int axis);

// Puts a dense copy in the place of a large input whose columns are not adjacent.
tensor_status tn_stage_rows(tn_gpu *gpu, tn_rows *rows, int operand);

// Gives back the copies' memory, and returns `status`.
tensor_status tn_unstage_rows(tn_gpu *gpu, const tn_rows *rows, tensor_status status);

// Begins the form, with the widest packs that the first `count` operands allow. Only a kernel that takes
// `any_layout` is made ragged or goes across.
void tn_pack_rows(tn_rows *rows, int count, bool any_layout);

typedef struct {
  int packs;    // of 16 bytes, that a thread should hold
  int threads;  // the most for a row, beyond which it is wide
  int block;    // or 0 for the smallest that is efficient, in which a row of several warps is alone
} tn_row_limits;

// Completes the form.
void tn_share_rows(tn_rows *rows, tn_row_limits limits);

// How many blocks cover the rows, and how many chunks a row.
int64_t tn_row_blocks(const tn_rows *rows);
int64_t tn_row_chunks(const tn_rows *rows);

typedef struct {
  const char *source;
  const char *selector;  // the macro that chooses among the source's kernels
  struct {
    const char *name;
    int64_t value;
  } flags[3];
  // Each chunk has blocks of its own, for a kernel that sums nothing along a row.
  bool splits_rows;
  int64_t blocks;  // for a kernel that loops over its rows, or 0
} tn_row_kernel;

// Adds a Rows to the arguments, and launches.
tensor_status tn_launch_rows(tn_gpu *gpu, const tn_rows *rows, const tn_row_kernel *kernel, tn_words *arguments);

#endif
