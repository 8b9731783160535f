// How long work on a model says how far it is, and learns that it is to stop.
#ifndef TENUTO_CORE_MODELS_PROGRESS_H
#define TENUTO_CORE_MODELS_PROGRESS_H

#include "core/base/error.h"
#include "core/models/constants.h"

// For the calling thread. NULL removes it.
void tn_set_progress(tensor_progress_function function, void *context);

// Fails with TENSOR_ERROR_CANCELLED if the thread's function asks for that. Between the start and the end of a task it
// mostly just reads a clock, so call it at each step. The function may use the library, so hold no lock.
tensor_status tn_report_progress(const char *task, int64_t done, int64_t total);

#endif
