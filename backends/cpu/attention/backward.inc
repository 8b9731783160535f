// The backward pass, which finds each tile's weights again from the statistics.

// For each row. `expected` is the mean, by the weights, of the gradient of the weights.
typedef struct {
  float peaks[STRIP], factors[STRIP], expected[STRIP];
} summary;

static bool are_zeros(const float *x, int64_t count) {
  while (count && x[count - 1] == 0) count--;
  return !count;
}

static void summarise(const strip *self, summary *rows) {
  int64_t width = self->group->value_width;
  *rows = (summary){0};
  read_rows(self, self->sum_columns, TN_ATTENTION_RESULT, width, 1);
  for (int64_t row = 0, at = 0; row < self->rows; row++, at += self->group->pitch) {
    const float *statistics = (const float *)row_in(self, TN_ATTENTION_STATISTICS, row);
    rows->peaks[row] = statistics[0];
    rows->factors[row] = statistics[1];
    rows->expected[row] = dot_of(self->sum_columns + at, self->grad_rows + at, width);
    // A row that nothing depends on is as good as hidden.
    if (!isfinite(rows->expected[row]) && are_zeros(self->grad_rows + at, width)) rows->factors[row] = 0;
  }
}

// Turns the scores into weights, and the weights' gradient into that of the scores. It `is_plain` if it is not careful
// and drops nothing, and then only a hidden value can be infinite or NaN.
INLINE void find_slopes(const strip *self, const tile *keys, const summary *rows, const bool is_plain) {
  float *restrict weights = self->weights, *restrict slopes = self->slopes, gains[STRIP];
  for (int row = 0; !is_plain && row < STRIP; row++) gains[row] = 1;
  for (int64_t key = 0; key < keys->count; key++, weights += STRIP, slopes += STRIP) {
    if (!is_plain && self->group->settings.threshold) find_gains(self, keys->first + key, gains);
    INDEPENDENT
    for (int row = 0; row < STRIP; row++) {
      float power = fading_exp(weights[row] - rows->peaks[row]), weight = power * rows->factors[row];
      float pull = is_plain ? slopes[row] : gains[row] == 0 ? 0 : slopes[row] * gains[row];
      if (!is_plain) weight = ((power == 0) | (rows->factors[row] == 0)) ? 0 : weight;
      weights[row] = is_plain ? weight : weight * gains[row];
      slopes[row] = weight == 0 ? 0 : weight * (pull - rows->expected[row]);
    }
  }
}

// With no sums, it finds only the gradient of the queries.
static void pass_back(const strip *self, const summary *rows, float *sums) {
  const tn_attention_group *group = self->group;
  const int64_t width = group->width, pitch = group->pitch;
  const tn_heads *grads = group->operands + TN_ATTENTION_GRADS;
  clear(self->sum_columns, width * STRIP);
  for (int64_t first_key = 0; first_key < self->end_key; first_key += KEYS) {
    tile keys;
    if (!find_tile(&keys, self, first_key)) continue;
    tn_block key_rows = find_scores(self, &keys);
    tn_block values = factors_of(self, TN_ATTENTION_VALUE, keys.first, keys.count);
    multiply_by_strip(self, self->slopes, values, keys.count, TN_ATTENTION_GRAD);
    bool is_plain = !self->is_careful && !group->settings.threshold;
    is_plain ? find_slopes(self, &keys, rows, true) : find_slopes(self, &keys, rows, false);
    if (grads[TN_ATTENTION_QUERY].data) {
      add_to_strip(self, TN_ATTENTION_KEY, keys.first, keys.count, key_rows, self->slopes);
    }
    if (sums && grads[TN_ATTENTION_KEY].data) {
      add_to_keys(self, sums + keys.first * pitch, self->slopes, keys.count, TN_ATTENTION_QUERY);
    }
    if (sums && grads[TN_ATTENTION_VALUE].data) {
      add_to_keys(self, sums + (group->keys + keys.first) * pitch, self->weights, keys.count, TN_ATTENTION_GRAD);
    }
  }
}

static bool has_finite_queries(const strip *self) {
  floats sum = {0};
  for (int64_t row = 0; row < self->rows; row++) {
    const float *query = self->query_rows + row * self->group->pitch;
    for (int64_t at = 0; at < self->group->width; at += LANES) sum += *(const floats *)(query + at);
  }
  return isfinite(sum_of_lanes(sum));
}

// Other strips share the sums, so what could spoil those is looked for first. A hidden key that is not finite spoils
// only the gradient of the queries, which is then found again.
static void find_gradients(const tn_attention_task *task, float *sums) {
  const tn_attention_group *group = task->own.group;
  const int64_t width = group->width, pitch = group->pitch;
  const tn_heads *grads = group->operands + TN_ATTENTION_GRADS;
  strip self;
  summary rows;
  lookahead lines;
  start_strip(&self, task);
  look_ahead(&lines, &self, task);
  read_factors(&self, TN_ATTENTION_QUERY, (float)group->settings.scale);
  read_factors(&self, TN_ATTENTION_GRAD, 1);
  summarise(&self, &rows);
  self.is_careful = !has_finite_queries(&self) || !are_finite(rows.expected, STRIP);
  pass_back(&self, &rows, sums);
  if (!self.is_careful && !are_finite(self.sum_columns, width * STRIP)) {
    self.is_careful = true;
    pass_back(&self, &rows, NULL);
  }

  if (!grads[TN_ATTENTION_QUERY].data) return;
  to_rows(&self, self.query_rows, self.sum_columns, width);
  for (int64_t row = 0; row < self.rows; row++) {
    write_row(row_in(&self, TN_ATTENTION_GRADS + TN_ATTENTION_QUERY, row), grads[TN_ATTENTION_QUERY].dtype,
              self.query_rows + row * pitch, width, (float)group->settings.scale);
  }
}

static void finish_gradients(const tn_attention_group *group, float *parts, int64_t count, int64_t step) {
  for (int64_t part = 1; part < count; part++) {
    INDEPENDENT
    for (int64_t at = 0; at < step; at++) parts[at] += parts[part * step + at];
  }
  for (int i = TN_ATTENTION_KEY; i <= TN_ATTENTION_VALUE; i++, parts += group->keys * group->pitch) {
    const tn_heads *grad = &group->operands[TN_ATTENTION_GRADS + i];
    int64_t width = i == TN_ATTENTION_KEY ? group->width : group->value_width;
    for (int64_t key = 0; grad->data && key < group->keys; key++) {
      write_row(grad->data + key * grad->row_step, grad->dtype, parts + key * group->pitch, width, 1);
    }
  }
}
