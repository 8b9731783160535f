// Each thread's stack of contexts.
#include <algorithm>

#include "tests/cuda/doubles/driver.h"

using namespace doubles;

namespace {

// Plain data, so that it outlives the destructors that run as a thread exits.
constexpr int kMaxDepth = 64;
thread_local CUcontext stack[kMaxDepth];
thread_local int depth;

CUcontext top() { return depth > 0 ? stack[depth - 1] : nullptr; }

void require_context(CUcontext handle) {
  auto matches = [&](const CUctx_st &context) { return &context == handle && context.retained; };
  require(std::any_of(driver().contexts.begin(), driver().contexts.end(), matches), CUDA_ERROR_INVALID_CONTEXT);
}

}  // namespace

CUcontext doubles::usable(CUcontext context) {
  require_context(context);
  require(context->error == CUDA_SUCCESS, context->error);
  return context;
}

CUcontext doubles::current_context() { return usable(top()); }

CUresult cuCtxGetCurrent(CUcontext *context) {
  return entry([&] {
    require(context);
    *context = top();
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return entry([&] {
    require_context(context);
    require(depth < kMaxDepth, CUDA_ERROR_OUT_OF_MEMORY);
    stack[depth++] = context;
    count(TN_DOUBLE_CONTEXT_PUSHES);
  });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return entry([&] {
    require(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (context) *context = top();
    depth--;
  });
}

CUresult cuCtxSynchronize() {
  return entry([] {
    refuse_if_capturing(current_context());
    synchronize(current_context());
  });
}
