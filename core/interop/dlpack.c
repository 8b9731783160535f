#include "core/interop/dlpack.h"

#include <inttypes.h>

#include "core/base/memory.h"
#include "core/interop/host.h"
#include "core/table/table.h"
#include "core/tape/saved.h"

static tn_dl_dtype dl_dtype_of(tn_dtype dtype) {
  static const uint8_t by_kind[] = {
      [TENSOR_KIND_BOOL] = TN_DL_BOOL,  [TENSOR_KIND_SIGNED] = TN_DL_INT,      [TENSOR_KIND_UNSIGNED] = TN_DL_UINT,
      [TENSOR_KIND_REAL] = TN_DL_FLOAT, [TENSOR_KIND_COMPLEX] = TN_DL_COMPLEX,
  };
  uint8_t code = dtype == TN_BF16 ? TN_DL_BFLOAT : by_kind[tn_dtype_kind(dtype)];
  return (tn_dl_dtype){code, (uint8_t)(8 * tn_item_bytes(dtype)), 1};
}

// ---- Importing ----

static tensor_status dtype_from_dl(tn_dl_dtype described, tn_dtype *dtype) {
  for (*dtype = 0; *dtype < TN_DTYPE_COUNT; ++*dtype) {
    tn_dl_dtype own = dl_dtype_of(*dtype);
    if (own.code == described.code && own.bits == described.bits && own.lanes == described.lanes) return TENSOR_OK;
  }
  return tn_fail(TENSOR_ERROR_DTYPE, "no dtype has DLPack's code %d, %d bits and %d lanes", described.code,
                 described.bits, described.lanes);
}

tensor_status tn_device_from_dl(tn_dl_device described, tensor_device_t *device) {
  *device = TENSOR_CPU;
  if (described.type == TN_DL_CPU || described.type == TN_DL_CUDA_HOST) return TENSOR_OK;
  bool is_cuda = described.type == TN_DL_CUDA || described.type == TN_DL_CUDA_MANAGED;
  if (!is_cuda || described.id < 0 || described.id == INT32_MAX) {
    return tn_fail(TENSOR_ERROR_DEVICE, "DLPack's device (%d, %d) is neither the CPU nor a CUDA GPU", described.type,
                   described.id);
  }
  *device = described.id + 1;
  return TENSOR_OK;
}

tn_tensor *tn_import(const tn_dl_tensor *described, bool read_only) {
  tn_memory memory = {.data = described->data, .read_only = read_only};
  tn_dtype dtype;
  if (tn_device_from_dl(described->device, &memory.device) != TENSOR_OK) return NULL;
  if (dtype_from_dl(described->dtype, &dtype) != TENSOR_OK) return NULL;
  if (described->byte_offset > TN_MAX_COUNT) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the byte offset %" PRIu64 " overflows", described->byte_offset);
  }
  if (memory.data) memory.data += described->byte_offset;
  return tn_wrap(memory, dtype, (tn_list){described->shape, described->rank}, described->strides);
}

// ---- Exporting ----

typedef struct {
  union {
    tn_dl_versioned versioned;
    tn_dl_legacy legacy;
  };
  tn_tensor *tensor;  // with no history, which the consumer has no use for
  int64_t shape[TENSOR_MAX_RANK], strides[TENSOR_MAX_RANK];
} exported;

static void free_export(exported *lent) {
  tn_release(lent->tensor);
  tn_free(lent, sizeof *lent);
}

// The consumer's work on the memory may still be queued, and has to come before any that reuses it.
static void take_back(exported *lent) {
  tensor_device_t device = tn_device(lent->tensor);
  if (device != TENSOR_CPU) tn_device_backend(device)->wait_for_others(device);
  free_export(lent);
}

static void delete_versioned(tn_dl_versioned *self) { take_back((exported *)self); }

static void delete_legacy(tn_dl_legacy *self) { take_back((exported *)self); }

static tensor_status check_stream(tn_export_request request) {
  enum { LOWEST_ADDRESS = 4096 };
  int64_t stream = request.stream;
  if (stream == TENSOR_STREAM_DEFAULT || stream == TENSOR_STREAM_NO_WAIT) return TENSOR_OK;
  bool is_cudas = stream == TENSOR_STREAM_LEGACY || stream == TENSOR_STREAM_PER_THREAD || stream >= LOWEST_ADDRESS;
  if (is_cudas && request.device != TENSOR_CPU) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "%" PRId64 " is not a stream of %s", stream,
                 tn_device_text(request.device).text);
}

static tensor_status check_shareable(tn_tensor *tensor, tensor_device_t device) {
  TN_TRY(tn_check_addressable(tensor));
  if (tn_requires_grad(tensor)) {
    return tn_fail(TENSOR_ERROR_TAPE, "%s requires a gradient, and the tape would miss writes to it; detach it",
                   tn_describe(tensor).text);
  }
  if (tn_device(tensor) != device) {
    return tn_fail(TENSOR_ERROR_DEVICE, "%s is on %s, and only a copy can be on %s", tn_describe(tensor).text,
                   tn_device_text(tn_device(tensor)).text, tn_device_text(device).text);
  }
  TN_TRY(tn_begin_read(tensor->storage));
  tn_end_read(tensor->storage);
  return TENSOR_OK;
}

// Returns a reference.
static tn_tensor *tensor_to_export(tn_tensor *tensor, tn_export_request request) {
  if (!request.copies) return check_shareable(tensor, request.device) == TENSOR_OK ? tn_tensor_detach(tensor) : NULL;
  size_t watermark = tn_temporaries_watermark();
  tn_deferral *deferral = tn_exchange_deferral(NULL);  // a copy in a graph would have no memory
  tn_tensor *values = tn_temporary(tn_tensor_detach(tensor));
  if (values && (values->is_number || values->block_type || tn_device(values) == request.device))
    values = tn_copy(values);
  tn_tensor *copy = tn_retain(tn_to_device(values, request.device));
  tn_exchange_deferral(deferral);
  tn_temporaries_release(watermark);
  return copy;
}

static tensor_status make_consumer_wait(tn_export_request request) {
  if (request.device == TENSOR_CPU || request.stream == TENSOR_STREAM_NO_WAIT) return TENSOR_OK;
  intptr_t stream = request.stream == TENSOR_STREAM_DEFAULT ? TENSOR_STREAM_LEGACY : request.stream;
  return tn_device_backend(request.device)
      ->make_wait(request.device, (void *)stream);  // NOLINT(performance-no-int-to-ptr)
}

static exported *new_export(tn_tensor *tensor, tn_export_request request) {
  if (tn_check_has_values(tensor) != TENSOR_OK) return NULL;
  if (tn_device_check(request.device) != TENSOR_OK || check_stream(request) != TENSOR_OK) return NULL;
  exported *lent = tn_allocate(sizeof *lent);
  if (!lent) return NULL;
  lent->tensor = tensor_to_export(tensor, request);
  if (lent->tensor && tn_expose(lent->tensor) == TENSOR_OK && make_consumer_wait(request) == TENSOR_OK) return lent;
  free_export(lent);
  return NULL;
}

static tn_dl_tensor describe(exported *lent) {
  const tn_tensor *tensor = lent->tensor;
  for (int axis = 0; axis < tensor->layout.rank; axis++) {
    lent->shape[axis] = tensor->layout.axes[axis].size;
    lent->strides[axis] = tensor->layout.axes[axis].stride;
  }
  return (tn_dl_tensor){
      .data = tensor->layout.count ? tn_data(tensor) : NULL,
      .device = tn_dl_device_of(tn_device(tensor)),
      .rank = tensor->layout.rank,
      .dtype = dl_dtype_of(tensor->dtype),
      .shape = lent->shape,
      .strides = lent->strides,
  };
}

tn_dl_versioned *tn_export_versioned(tn_tensor *tensor, tn_export_request request) {
  exported *lent = new_export(tensor, request);
  if (!lent) return NULL;
  uint64_t flags = request.copies ? TN_DL_IS_COPIED : tn_is_writable(tensor) ? 0 : TN_DL_READ_ONLY;
  lent->versioned = (tn_dl_versioned){TN_DL_MAJOR, TN_DL_MINOR, lent, delete_versioned, flags, describe(lent)};
  return &lent->versioned;
}

tn_dl_legacy *tn_export_legacy(tn_tensor *tensor, tn_export_request request) {
  if (!request.copies && !tn_is_writable(tensor)) {
    return tn_fail_null(TENSOR_ERROR_READ_ONLY, "%s is read-only, which DLPack before 1.0 cannot say",
                        tn_describe(tensor).text);
  }
  exported *lent = new_export(tensor, request);
  if (!lent) return NULL;
  lent->legacy = (tn_dl_legacy){describe(lent), lent, delete_legacy};
  return &lent->legacy;
}
