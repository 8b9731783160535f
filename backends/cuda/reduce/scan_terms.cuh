// What the two kernels of running totals share.
#include "backends/cuda/reduce/combine.cuh"

#ifdef SUM
typedef Add Combine;
TN_SCALAR Working neutral() { return -Working(0); }  // adding +0 would lose the sign of -0
#else
typedef Multiply Combine;
TN_SCALAR Working neutral() { return Working(1); }
#endif

TN_SCALAR Working combine(Working a, Working b) { return Combine()(a, b); }
