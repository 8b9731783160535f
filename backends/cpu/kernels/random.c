#include "core/scalar/random.h"

#include "backends/cpu/kernels/isa.h"

// The values of the counter that are worked on together, so that even a short draw is vector code.
enum { BATCH = 32 };

static void random_f32(void *output, int64_t count, const tn_draw *draw) {
  float batch[4 * BATCH];
  uint64_t counter = draw->counter;
  for (int64_t done = 0; done < count; done += 4 * (int64_t)BATCH, counter += BATCH) {
    for (int64_t i = 0; i < BATCH; i++) {
      tn_random_block bits = tn_philox(draw->seed, counter + (uint64_t)i);
      for (int word = 0; word < 4; word++) batch[4 * i + word] = tn_uniform_f32(bits.words[word], draw->precision);
    }
    if (draw->is_normal) {
      for (int64_t pair = 0; pair < 2 * (int64_t)BATCH; pair++) tn_normal_pair_f32(batch + 2 * pair);
    }
    memcpy((float *)output + done, batch, (size_t)tn_smaller(4 * (int64_t)BATCH, count - done) * sizeof(float));
  }
}

static void random_f64(void *output, int64_t count, const tn_draw *draw) {
  double batch[2 * BATCH];
  uint64_t counter = draw->counter;
  for (int64_t done = 0; done < count; done += 2 * (int64_t)BATCH, counter += BATCH) {
    for (int64_t i = 0; i < BATCH; i++) {
      tn_random_block bits = tn_philox(draw->seed, counter + (uint64_t)i);
      batch[2 * i] = tn_uniform_f64(bits.words[0], bits.words[1]);
      batch[2 * i + 1] = tn_uniform_f64(bits.words[2], bits.words[3]);
    }
    if (draw->is_normal) {
      for (int64_t pair = 0; pair < BATCH; pair++) tn_normal_pair_f64(batch + 2 * pair);
    }
    memcpy((double *)output + done, batch, (size_t)tn_smaller(2 * (int64_t)BATCH, count - done) * sizeof(double));
  }
}

tn_random_kernel *const FOR_ISA(tn_random_kernels)[TN_DTYPE_COUNT] = {[TN_F32] = random_f32, [TN_F64] = random_f64};
