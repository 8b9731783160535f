// How the host hears of a position out of range. The kernel that meets one notes it in pinned memory, so the check is
// one load after a wait, and the context stays usable, as it would not after a trap. The note stays until it has been
// reported, and an optimizer's step that finds it there skips itself.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_FAULTS_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_FAULTS_H

#include "backends/cuda/runtime/device.h"

// These four are for a device that has been entered.

// The Fault of faults.cuh, for a kernel that only looks at it. NULL with the error set.
struct tn_fault *tn_fault_to_read(tn_gpu *gpu);

// The same, for each launch of a kernel that may raise it.
struct tn_fault *tn_fault_to_raise(tn_gpu *gpu);

// For values that come from another GPU, whose stream this one's has waited for. A step here then skips itself too, and
// one report, on either GPU, serves for both.
tensor_status tn_inherit_fault(tn_gpu *gpu, const tn_gpu *source);

// For values that leave by another way than a download. It waits only if such a kernel may still be queued.
tensor_status tn_report_before_export(tn_gpu *gpu);

// Whether work that has run left a fault to report. It takes no lock.
bool tn_is_fault_raised(const tn_gpu *gpu);

// Waits for the stream of a device whose context is current, and reports a fault that has not been reported yet.
tensor_status tn_wait_and_report(tn_gpu *gpu);

#endif
