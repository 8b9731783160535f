// Averages gradients over the ranks, under the rules of collectives.h.
#ifndef TENUTO_CORE_DISTRIBUTED_GRADIENTS_H
#define TENUTO_CORE_DISTRIBUTED_GRADIENTS_H

#include "core/tape/pass.h"

// With a pass, it first runs that, and sends each gradient as soon as it can.
tensor_status tn_average_gradients(tn_tensors parameters, const tn_pass_request *pass);

#endif
