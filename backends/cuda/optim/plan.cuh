// What the two kernels of an optimizer's step pass between them. The plug-in has defined REAL.
#include "core/scalar/optimizer.h"

struct __align__(16) Plan {
  REAL by[TN_COEFFICIENT_COUNT];
  int64_t *steps;  // or null, if the step is skipped
  int64_t new_steps;
};
