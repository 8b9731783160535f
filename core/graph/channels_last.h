#ifndef TENUTO_CORE_GRAPH_CHANNELS_LAST_H
#define TENUTO_CORE_GRAPH_CHANNELS_LAST_H

#include "core/graph/trace.h"

// Puts the channels last in the buffers between convolutions, where that is faster. It is for a trace that has
// all its nodes and results, and no schedule yet, since the forward and the backward one have to agree.
tensor_status tn_put_channels_last(tn_tracer *trace);

#endif
