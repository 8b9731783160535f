// A group's rows and keys, as every kernel of attention finds them. The driver has defined the types QUERY_TYPE,
// KEY_TYPE and MASK_TYPE, and HAS_MASK.
#include "backends/cuda/attention/arguments.h"
#include "backends/cuda/runtime/floats.cuh"

typedef tn_attention_arguments Arguments;
typedef QUERY_TYPE Query;  // also of the result, and of their gradients
typedef KEY_TYPE Key;      // likewise, with the value
typedef MASK_TYPE Mask;
typedef Floats<float, 4> Four;

constexpr unsigned WHOLE_WARP = 0xffffffff;
constexpr float LARGEST_LOG_SUM = sizeof(Query) == 4 ? 32 : 16384;

TN_SCALAR float addend_of(uint8_t is_seen) { return is_seen ? 0 : -INFINITY; }

template <typename Real>
TN_SCALAR float addend_of(Real addend) {
  return widen(addend);
}

TN_SCALAR bool is_finite(float x) { return fabsf(x) < INFINITY; }

// exp(score - peak), which is 0 for a hidden score even if all are hidden.
TN_SCALAR float power_of(float score, float peak) {
  return exp2f((score - (peak == -INFINITY ? 0 : peak)) * 1.44269504F);
}

struct Group {
  const Arguments &call;
  const int index, outer, sample, shared_head, rows;

  TN_SCALAR Group(const Arguments &arguments, int group)
      : call(arguments),
        index(group),
        outer(group / call.shared_heads / call.batch),
        sample(group / call.shared_heads % call.batch),
        shared_head(group % call.shared_heads),
        rows(call.queries * call.heads) {}

  TN_SCALAR int query_of(int row) const {
    return (int)((uint64_t)(uint32_t)row * call.heads_reciprocal >> call.heads_shift);
  }
  TN_SCALAR int head_of(int row) const { return row - query_of(row) * call.heads; }

  // The end of the keys that the diagonal lets a row see.
  TN_SCALAR int reach_of(int row) const { return smaller(query_of(row) + call.diagonal + 1, call.keys); }

  template <typename Element>
  TN_SCALAR Element *at(int operand, int head, int token) const {
    const int64_t *strides = call.operands[operand].strides;
    return (Element *)call.operands[operand].data + outer * strides[OUTER] + sample * strides[BATCH] +
           head * strides[HEADS] + token * strides[TOKENS];
  }

  // A row of an operand, or a key for those that the heads share.
  template <typename Element>
  TN_SCALAR Element *line(int operand, int i) const {
    if (operand == KEY || operand == VALUE || operand >= KEY_GRAD) return at<Element>(operand, shared_head, i);
    return at<Element>(operand, shared_head * call.heads + head_of(i), query_of(i));
  }

  TN_SCALAR int64_t column_stride(int operand) const { return call.operands[operand].strides[COLUMNS]; }

  // Of the last key, for any beyond it.
  TN_SCALAR uint32_t key_seed(const uint32_t *seeds, int key) const {
    return seeds[(call.queries + smaller(key, call.keys - 1)) * column_stride(SEEDS)];
  }

  // Whether dropout keeps the weight whose query's seed and key's have this sum.
  TN_SCALAR bool survives(uint32_t x) const {
    EACH(round, 2) x = (x ^ x >> 16) * call.dropout_factors[round];
    return x >= call.threshold;
  }

  TN_SCALAR float &statistic(int array, int row) const {
    return line<float>(STATISTICS, row)[array * column_stride(STATISTICS)];
  }

  // The total is of exp(score - peak). Half floats without a mask always get a logarithm, since nothing then looks
  // whether cuDNN's backward pass needs repair.
  TN_SCALAR void keep_statistics(int row, float peak, float total) const {
    if (!call.operands[STATISTICS].data) return;
    float log_sum = peak + logf(total);
    bool is_apart = total == 0 || ((HAS_MASK || sizeof(Query) == 4) && fabsf(log_sum) > LARGEST_LOG_SUM);
    statistic(0, row) = is_apart ? INFINITY : log_sum;
    if (is_apart) statistic(1, row) = peak, statistic(2, row) = total == 0 ? 0 : 1 / total;
  }
};
