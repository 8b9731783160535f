// L-BFGS. A step needs the loss at several points, so its caller computes one and hands it in, until no more is wanted.
#ifndef TENUTO_CORE_TRAIN_LBFGS_H
#define TENUTO_CORE_TRAIN_LBFGS_H

#include "core/train/optimizer.h"

// Begins or goes on with a step, given the loss and the gradients at the parameters as they are. A failure ends the
// step.
tensor_status tn_lbfgs_continue(tn_optimizer *optimizer, tn_tensor *loss, bool *wants_more);

// Ends the step that is under way, if any, at the last point that it accepted.
tensor_status tn_lbfgs_cancel(tn_optimizer *optimizer);

// NULL is ignored.
void tn_lbfgs_step_free(tn_lbfgs_step *self);

#endif
