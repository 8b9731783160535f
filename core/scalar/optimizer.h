// The optimizers, and the numbers that one step of each takes. optimizer.inc is the step.
#ifndef TENUTO_CORE_SCALAR_OPTIMIZER_H
#define TENUTO_CORE_SCALAR_OPTIMIZER_H

// The last two have no such step.
typedef enum { TN_SGD, TN_ADAM, TN_ADAMW, TN_RMSPROP, TN_LBFGS, TN_CUSTOM, TN_OPTIMIZER_KIND_COUNT } tn_optimizer_kind;

// PyTorch's, of every kind. Checkpoints hold them in this order.
typedef enum {
  TN_LR,
  TN_INITIAL_LR,
  TN_MOMENTUM,
  TN_DAMPENING,
  TN_BETA1,
  TN_BETA2,
  TN_ALPHA,
  TN_EPS,
  TN_WEIGHT_DECAY,
  TN_NESTEROV,
  TN_AMSGRAD,
  TN_CENTERED,
  TN_MAXIMIZE,
  TN_SETTING_COUNT
} tn_setting;

// They are worked out once for each parameter, from its group's settings and its count of steps, t.
typedef enum {
  TN_SIGN,            // -1 to maximize
  TN_PENALTY,         // the weight decay, but 0 for AdamW
  TN_SQUARES_KEPT,    // beta2, or RMSprop's alpha
  TN_SQUARES_GAIN,    // 1 - that
  TN_UNBIASING,       // 1 / sqrt(1 - beta2^t)
  TN_EPSILON,         // added to the root of the squares
  TN_VELOCITY_KEPT,   // beta1, or the momentum
  TN_VELOCITY_GAIN,   // 1 - beta1, or 1 - dampening
  TN_OF_GRADIENT,     // 1 for Nesterov's method, or else 0
  TN_OF_VELOCITY,     // the momentum for Nesterov's method, or else 1
  TN_PARAMETER_KEPT,  // 1 - lr weight_decay for AdamW, or else 1
  TN_RATE,            // lr, for Adam over 1 - beta1^t
  TN_COEFFICIENT_COUNT
} tn_coefficient;

#endif
