// What a profile that has stopped says, as a table and as a trace.
#ifndef TENUTO_CORE_TRAIN_PROFILE_REPORTS_H
#define TENUTO_CORE_TRAIN_PROFILE_REPORTS_H

#include "core/tape/profile.h"

// Like snprintf.
int64_t tn_profile_format(const tn_profile *profile, char *text, size_t capacity);

// In the JSON of Chrome's Trace Event Format, which Perfetto opens.
tensor_status tn_profile_save_trace(const tn_profile *profile, const char *path);

#endif
