#ifndef TENUTO_CORE_OPS_NN_INIT_H
#define TENUTO_CORE_OPS_NN_INIT_H

#include "core/base/error.h"

// The factor for initial weights that suits a nonlinearity. Only leaky_relu has a slope.
tensor_status tn_gain_for(const char *nonlinearity, double slope, double *gain);

#endif
