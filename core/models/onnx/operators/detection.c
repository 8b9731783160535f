// NonMaxSuppression. Each choice depends on those before it, so it runs on the host.
#include <math.h>
#include <stdlib.h>

#include "core/models/onnx/operators/operands.h"

typedef struct {
  float low[2], high[2], area;
} box;

typedef struct {
  float score;
  int64_t index;
} candidate;

typedef struct {
  int64_t most;                 // for each class
  double overlap, least_score;  // NaN for no bound on the score
  bool is_centred;
  int64_t count;  // of boxes
  candidate *candidates;
  box *kept;
  tn_vector chosen;  // of triples: the sample, the class and the box
} suppression;

// Its numbers are two corners, or a centre and a size.
static box box_of(const float *numbers, bool is_centred) {
  box self = {.area = 1};
  for (int axis = 0; axis < 2; axis++) {
    const float a = numbers[axis], b = numbers[2 + axis];
    self.low[axis] = is_centred ? a - b / 2 : fminf(a, b);
    self.high[axis] = is_centred ? a + b / 2 : fmaxf(a, b);
    self.area *= self.high[axis] - self.low[axis];
  }
  return self;
}

static bool overlaps(const box *a, const box *b, float threshold) {
  float shared = 1;
  for (int axis = 0; axis < 2; axis++) {
    const float low = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
    const float high = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
    if (high <= low) return false;
    shared *= high - low;
  }
  return shared / (a->area + b->area - shared) > threshold;
}

static int by_falling_score(const void *first, const void *second) {
  const candidate *a = first, *b = second;
  return a->score != b->score ? (a->score < b->score) - (a->score > b->score)
                              : (a->index > b->index) - (a->index < b->index);
}

static tensor_status choose(suppression *self, const float *boxes, const float *scores, int64_t sample,
                            int64_t category) {
  int64_t count = 0, kept = 0;
  for (int64_t i = 0; i < self->count; i++) {
    if (scores[i] > self->least_score || (isnan(self->least_score) && !isnan(scores[i]))) {
      self->candidates[count++] = (candidate){scores[i], i};
    }
  }
  qsort(self->candidates, (size_t)count, sizeof(candidate), by_falling_score);
  for (const candidate *each = self->candidates; each < self->candidates + count && kept < self->most; each++) {
    const box own = box_of(boxes + 4 * each->index, self->is_centred);
    int64_t other = 0;
    while (other < kept && !overlaps(&own, &self->kept[other], (float)self->overlap)) other++;
    if (other < kept) continue;
    self->kept[kept++] = own;
    int64_t *triple = tn_vector_push(&self->chosen, sizeof(int64_t[3]));
    if (!triple) return tn_failure();
    triple[0] = sample, triple[1] = category, triple[2] = each->index;
  }
  return TENSOR_OK;
}

static tn_tensor *non_max_suppression(tn_onnx_call *call) {
  suppression self = {.least_score = NAN, .is_centred = tn_onnx_integer(call, "center_point_box", 0) != 0};
  TN_TRY_NULL(tn_onnx_check_rank(call->inputs[1], "scores", 3, 3));
  const int64_t samples = tn_size(call->inputs[1], 0), classes = tn_size(call->inputs[1], 1);
  self.count = tn_size(call->inputs[1], 2);
  TN_TRY_NULL(tn_onnx_check_shape(call->inputs[0], "boxes", TN_LIST(samples, self.count, 4)));
  TN_TRY_NULL(tn_onnx_read_integer(call, 2, &self.most));
  TN_TRY_NULL(tn_onnx_read_real(call, 3, &self.overlap) ?: tn_onnx_read_real(call, 4, &self.least_score));
  if (!(self.overlap >= 0 && self.overlap <= 1)) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "iou_threshold is %g, not from 0 to 1", self.overlap);
  }
  const tn_tensor *boxes = tn_onnx_values(call, 0, TN_F32), *scores = boxes ? tn_onnx_values(call, 1, TN_F32) : NULL;
  if (!scores || !(self.candidates = tn_onnx_scratch(self.count, sizeof(candidate))) ||
      !(self.kept = tn_onnx_scratch(self.count, sizeof(box)))) {
    return NULL;
  }
  tensor_status status = TENSOR_OK;
  for (int64_t i = 0; self.count && i < samples * classes && status == TENSOR_OK; i++) {
    status = choose(&self, (const float *)tn_data(boxes) + i / classes * self.count * 4,
                    (const float *)tn_data(scores) + i * self.count, i / classes, i % classes);
  }
  tn_tensor *chosen = status == TENSOR_OK ? tn_onnx_tensor_of(call, self.chosen.items ?: &self,
                                                              TN_LIST((int64_t)self.chosen.count, 3), TN_I64)
                                          : NULL;
  tn_vector_free(&self.chosen, sizeof(int64_t[3]));
  return chosen;
}

TN_ONNX_FAMILY(detection, {"NonMaxSuppression", non_max_suppression, .inputs = 2, .settings = 0x1c});
