// The steps of Winograd's method for one block. The weight is packed as for direct convolution, and taken to the points
// a few channels at a time, so that its form of four times the size never leaves the cache.
#ifndef TENUTO_BACKENDS_CPU_CONV_WINOGRAD_H
#define TENUTO_BACKENDS_CPU_CONV_WINOGRAD_H

#include "backends/cpu/conv/conv_job.h"

// Adds its parts to a worker's scratch.
void tn_lay_out_winograd(tn_conv_job *job);

void tn_list_winograd(tn_conv_job *job);

// Takes the staged x to the points.
void tn_winograd_x(const tn_conv_job *job, char *scratch, const tn_part *y);

// These do what tn_multiply_block does: for y, which needs an epilogue, and for w.
void tn_winograd_y(tn_conv_job *job, char *scratch, const tn_part *y, tn_table_product product);
void tn_winograd_w(tn_conv_job *job, char *scratch, const tn_part *y, tn_table_product product);

#endif
