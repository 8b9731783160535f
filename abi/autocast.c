// Entry points for mixed precision. They take a GPU that is not there, so that one program serves any machine.
#include "core/tape/autocast.h"

#include "abi/entry.h"

static tensor_status set_autocast(tensor_device_t device, tensor_dtype_t id) {
  tn_autocast_state state = tn_autocast_now();
  tn_dtype dtype;
  if (device < 0) return tn_device_check(device);
  TN_TRY(tn_dtype_from_id(id, false, &dtype));
  if (tn_working_dtype(dtype) != TN_F32) {
    return tn_fail(TENSOR_ERROR_DTYPE, "it takes bfloat16, float16 or float32, and not %s", tn_dtype_name(dtype));
  }
  *(device == TENSOR_CPU ? &state.cpu : &state.cuda) = dtype;
  tn_set_autocast(state);
  return TENSOR_OK;
}

tensor_status tensor_set_autocast(tensor_device_t device, tensor_dtype_t dtype) {
  return tn_finish("set_autocast", set_autocast(device, dtype));
}

tensor_dtype_t tensor_autocast_dtype(tensor_device_t device) {
  if (device < 0) return tn_finish("autocast_dtype", tn_device_check(device)), -1;
  return tn_dtype_id(device == TENSOR_CPU ? tn_autocast_now().cpu : tn_autocast_now().cuda);
}
