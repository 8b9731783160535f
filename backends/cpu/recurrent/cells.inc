// The cells for one type. Each loop has one activation, so that its vectors stay in registers.

#define EACH_UNIT INDEPENDENT for (int64_t i = 0, units = step->units; i < units; i++)

// Activates p + q of one gate.
static inline __attribute__((always_inline)) const ITEM *TYPED(gate)(const tn_cell_step *step, int gate,
                                                                     ITEM (*activation)(ITEM)) {
  const int64_t first = gate * step->hidden;
  const ITEM *p = (const ITEM *)step->projection + first, *q = (const ITEM *)step->product + gate * step->panel;
  const ITEM *bias_ih = (const ITEM *)step->bias_ih + first, *bias_hh = (const ITEM *)step->bias_hh + first;
  ITEM *activated = (ITEM *)step->gates + first;
  EACH_UNIT activated[i] = activation((p[i] + bias_ih[i]) + (q[i] + bias_hh[i]));
  return activated;
}

INLINE ITEM TYPED(rectified)(ITEM x) { return x < 0 ? 0 : x; }

static inline __attribute__((always_inline)) void TYPED(plain_step)(const tn_cell_step *step,
                                                                    ITEM (*activation)(ITEM)) {
  const ITEM *gate = TYPED(gate)(step, 0, activation);
  ITEM *next_h = step->next_h;
  EACH_UNIT next_h[i] = gate[i];
}

static void TYPED(tanh_step)(const tn_cell_step *step) { TYPED(plain_step)(step, TYPED(tn_tanh)); }
static void TYPED(relu_step)(const tn_cell_step *step) { TYPED(plain_step)(step, TYPED(rectified)); }

static void TYPED(lstm_step)(const tn_cell_step *step) {
  const ITEM *input = TYPED(gate)(step, 0, TYPED(tn_sigmoid)), *forget = TYPED(gate)(step, 1, TYPED(tn_sigmoid));
  const ITEM *g = TYPED(gate)(step, 2, TYPED(tn_tanh)), *output = TYPED(gate)(step, 3, TYPED(tn_sigmoid));
  const ITEM *c = step->c;
  ITEM *next_h = step->next_h, *next_c = step->next_c;
  EACH_UNIT {
    next_c[i] = forget[i] * c[i] + input[i] * g[i];
    next_h[i] = output[i] * TYPED(tn_tanh)(next_c[i]);
  }
}

static void TYPED(gru_step)(const tn_cell_step *step) {
  const ITEM *r = TYPED(gate)(step, 0, TYPED(tn_sigmoid)), *z = TYPED(gate)(step, 1, TYPED(tn_sigmoid));
  const int64_t first = 2 * step->hidden;
  const ITEM *p = (const ITEM *)step->projection + first, *q = (const ITEM *)step->product + 2 * step->panel;
  const ITEM *bias_ih = (const ITEM *)step->bias_ih + first, *bias_hh = (const ITEM *)step->bias_hh + first;
  const ITEM *h = step->h;
  ITEM *n = (ITEM *)step->gates + first, *q_n = step->next_c, *next_h = step->next_h;
  EACH_UNIT {
    q_n[i] = q[i] + bias_hh[i];
    n[i] = TYPED(tn_tanh)(p[i] + bias_ih[i] + r[i] * q_n[i]);
    next_h[i] = n[i] + z[i] * (h[i] - n[i]);
  }
}

// ---- Gradients ----

INLINE void TYPED(plain_gradients)(const tn_cell_gradients *step, bool is_relu) {
  const ITEM *dy = step->dy, *y = step->gates;
  ITEM *dh = step->dh, *dp = step->dp;
  EACH_UNIT {
    const ITEM grad = dh[i] + dy[i];
    dp[i] = !is_relu ? grad * (1 - y[i] * y[i]) : y[i] <= 0 ? 0 : grad;
    dh[i] = 0;
  }
}

static void TYPED(tanh_gradients)(const tn_cell_gradients *step) { TYPED(plain_gradients)(step, false); }
static void TYPED(relu_gradients)(const tn_cell_gradients *step) { TYPED(plain_gradients)(step, true); }

static void TYPED(lstm_gradients)(const tn_cell_gradients *step) {
  const int64_t hidden = step->hidden;
  const ITEM *dy = step->dy, *gates = step->gates, *c = step->c, *next_c = step->next_c;
  ITEM *dh = step->dh, *dc = step->dc, *dp = step->dp;
  EACH_UNIT {
    const ITEM input = gates[i], forget = gates[hidden + i], g = gates[2 * hidden + i], output = gates[3 * hidden + i];
    const ITEM grad = dh[i] + dy[i], squashed = TYPED(tn_tanh)(next_c[i]);
    const ITEM cell_grad = dc[i] + grad * output * (1 - squashed * squashed);
    dp[i] = cell_grad * g * (input * (1 - input));
    dp[hidden + i] = cell_grad * c[i] * (forget * (1 - forget));
    dp[2 * hidden + i] = cell_grad * input * (1 - g * g);
    dp[3 * hidden + i] = grad * squashed * (output * (1 - output));
    dc[i] = cell_grad * forget;
    dh[i] = 0;
  }
}

static void TYPED(gru_gradients)(const tn_cell_gradients *step) {
  const int64_t hidden = step->hidden;
  const ITEM *dy = step->dy, *gates = step->gates, *h = step->h, *q_n = step->next_c;
  ITEM *dh = step->dh, *dp = step->dp, *dq = step->dq;
  EACH_UNIT {
    const ITEM r = gates[i], z = gates[hidden + i], n = gates[2 * hidden + i];
    const ITEM grad = dh[i] + dy[i], dn = grad * (1 - z) * (1 - n * n);
    dp[i] = dq[i] = dn * q_n[i] * (r * (1 - r));
    dp[hidden + i] = dq[hidden + i] = grad * (h[i] - n) * (z * (1 - z));
    dp[2 * hidden + i] = dn;
    dq[2 * hidden + i] = dn * r;
    dh[i] = grad * z;
  }
}

#undef EACH_UNIT
#undef ITEM
#undef SUFFIX
