// What the parts of a transformer mean.
#include <cmath>

#include "tests/ops/models.h"

namespace {

constexpr int64_t none = TENSOR_NO_BOUND;

Value mean(const Values &values) { return total(values) / Real(values.size()); }

Array gelu(const Arrays &x, const Options &o, tensor_dtype_t) {
  return tabulate(x[0].shape, [&](const Shape &at) {
    Real a = x[0][at].real(), cubic = std::sqrt(2 / M_PIl) * (a + 0.044715L * a * a * a);
    return a * (1 + (o[0][0] ? std::tanh(cubic) : std::erf(a / std::sqrt(2.0L)))) / 2;
  });
}

Array normalised(const Array &x, const Shape &normalized_shape, bool is_centred, Real eps) {
  Shape axes = counting(normalized_shape.size());
  for (int64_t &axis : axes) axis = -1 - axis;
  Array means = is_centred ? reduced(x, axes, true, mean) : filled({}, 0);
  Array squares = tabulate(x.shape, [&](const Shape &at) { return std::norm(x[at] - means[at]); });
  squares = reduced(squares, axes, true, mean);
  return tabulate(x.shape, [&](const Shape &at) { return (x[at] - means[at]) / std::sqrt(squares[at] + eps); });
}

Array layer_norm(const Arrays &x, const Options &o, tensor_dtype_t) {
  Array unit = normalised(x[0], o[0], true, Real(o[1][0]));
  return tabulate(unit.shape, [&](const Shape &at) {
    return unit[at] * (x.size() > 1 ? x[1][at] : 1) + (x.size() > 2 ? x[2][at] : 0);
  });
}

Array rms_norm(const Arrays &x, const Options &o, tensor_dtype_t dtype) {
  Real eps = x.size() > 2 ? x[2].values[0].real() : epsilon_of(dtype == TENSOR_F64 ? dtype : TENSOR_F32);
  Array unit = normalised(x[0], o[0], false, eps);
  return tabulate(unit.shape, [&](const Shape &at) { return unit[at] * (x.size() > 1 ? x[1][at] : 1); });
}

Array embedding(const Arrays &x, const Options &, tensor_dtype_t) {
  Shape shape = x[0].shape;
  shape.push_back(x[1].shape[1]);
  return tabulate(shape,
                  [&](const Shape &at) { return x[1][{whole(x[0][Shape(at.begin(), at.end() - 1)]), at.back()}]; });
}

Array rotary_embedding(const Arrays &x, const Options &o, tensor_dtype_t) {
  int64_t pairs = (o[1][0] == none ? x[0].shape.back() : o[1][0]) / 2;
  return tabulate(x[0].shape, [&](const Shape &at) {
    int64_t column = at.back(), apart = o[2][0] ? 1 : pairs;
    if (column >= 2 * pairs) return x[0][at];
    int64_t pair = o[2][0] ? column / 2 : column % pairs, side = column / apart % 2 ? 1 : -1;
    Shape token(at.begin(), at.end() - 1), other = at;
    other.back() -= side * apart;
    Value angle = (x.size() > 1 ? x[1][token] : token.back()) *
                  (x.size() > 2 ? x[2].values[pair] : std::pow(Real(o[0][0]), -Real(pair) / pairs));
    return x[0][at] * std::cos(angle) + Real(side) * x[0][other] * std::sin(angle);
  });
}

// A mask counts as boolean if it holds only zeros and ones. The query has the whole batch.
Array attention(const Arrays &x, const Options &o, tensor_dtype_t) {
  const Array &query = x[0], &key = x[1], &value = x[2];
  const size_t rank = query.shape.size(), tokens = rank - 2;
  int64_t keys = size_along(key, -2), diagonal = !o[1][0] ? keys : o[3][0] ? keys - query.shape[tokens] : 0;
  bool is_boolean = x.size() > 3 &&
                    std::all_of(x[3].values.begin(), x[3].values.end(), [](Value each) { return each == each * each; });
  Real scale = x.size() > 4 ? x[4].values[0].real() : 1 / std::sqrt(Real(query.shape.back()));
  Shape shape = query.shape;
  shape.back() = value.shape.back();
  return tabulate(shape, [&](const Shape &at) {
    Real sum = 0, weights = 0;
    for (int64_t other = 0; other < std::min(keys, at[tokens] + diagonal + 1); other++) {
      Shape own = at, shared = at;
      shared[tokens] = own.back() = other;
      if (o[2][0]) shared[rank - 3] /= query.shape[rank - 3] / size_along(key, -3);
      Real score = x.size() < 4 ? 0 : is_boolean ? std::log(x[3][own].real()) : x[3][own].real();
      Real chosen = value[shared].real();
      for (int64_t column = 0; column < query.shape.back(); column++) {
        own.back() = shared.back() = column;
        score += scale * (query[own] * key[shared]).real();
      }
      sum += std::exp(score) * chosen;
      weights += std::exp(score);
    }
    return weights > 0 ? sum / weights : 0;
  });
}

// Its masks add to the scores.
Array multi_head_attention(const Arrays &x, const Options &o, tensor_dtype_t dtype) {
  const int64_t width = x[3].shape[1], each = width / o[0][0];
  const bool has_batch = x[0].shape.size() == 3, swaps = has_batch && !o[3][0];
  Arrays parts;
  for (int64_t part = 0; part < 3; part++) {
    Array tokens = swaps ? permuted(x[part], {1, 0, 2}) : has_batch ? x[part] : expanded(x[part], 0);
    parts.push_back(tabulate({tokens.shape[0], o[0][0], tokens.shape[1], each}, [&](const Shape &at) {
      int64_t row = part * width + at[1] * each + at[3];
      Value sum = x.size() > 4 ? x[4].values[row] : 0;
      for (int64_t column = 0; column < width; column++) sum += tokens[{at[0], at[2], column}] * x[3][{row, column}];
      return sum;
    }));
  }
  if (x.size() > 6) {
    parts.push_back(tabulate({parts[0].shape[0], 1, parts[0].shape[2], parts[1].shape[2]},
                             [&](const Shape &at) { return x[5][{at[0], at[3]}] + x[6][at]; }));
  }
  Array heads = attention(parts, {o[1], o[2], {false}, {0}}, dtype);
  return {x[0].shape, permuted(heads, swaps ? Shape{2, 0, 1, 3} : Shape{0, 2, 1, 3}).values};
}

Array projected(const Array &x, const Array &weight) {
  Shape shape = x.shape;
  shape.back() = weight.shape[0];
  return tabulate(shape, [&](Shape at) {
    Value sum = 0;
    const int64_t row = at.back();
    for (at.back() = 0; at.back() < weight.shape[1]; at.back()++) sum += x[at] * weight[{row, at.back()}];
    return sum;
  });
}

// With no batch or biases, and with gelu.
Array transformer_layer(const Arrays &x, int attentions, const Shape &eps, bool norm_first) {
  const Array *weights = &x.back() + 1 - 3 * (attentions + 1), *masks = &x[attentions];
  Array state = x[0];
  for (int block = 0; block <= attentions; block++) {
    auto norm = [&](const Array &a) {
      return layer_norm({a, weights[2 * (attentions + 1) + block]}, {{a.shape[1]}, eps}, {});
    };
    Array y = norm_first ? norm(state) : state;
    if (block < attentions) {
      const Array &keys = block ? x[1] : y, &padding = masks[attentions + block];
      y = multi_head_attention(
          {y, keys, keys, weights[2 * block], filled({3 * y.shape[1]}, 0), expanded(padding, 0), masks[block]},
          {{1}, {0}, {false}, {false}}, {});
    } else {
      y = gelu({projected(y, weights[2 * block])}, {{0}}, {});
    }
    y = projected(y, weights[2 * block + 1]);
    state = tabulate(y.shape, [&](const Shape &at) { return state[at] + y[at]; });
    if (!norm_first) state = norm(state);
  }
  return state;
}

// Two tokens of width 2. The masks are given.
Reference layer_reference(int attentions) {
  Case one = {std::vector<Shape>(attentions, {2, 2}), {{1}}};
  auto give = [&](const Shape &shape, int count) {
    for (int i = 0; i < count; i++, one.shapes.push_back(shape)) {
      Values values;
      for (int64_t at = 0; at < count_of(shape); at++)
        values.emplace_back(Real((at * 3 + one.input_count()) % 5 - 1) / 4);
      one.given[one.input_count()] = {values, TENSOR_F16};
    }
  };
  give({2, 2}, attentions);
  give({2}, attentions);
  for (int block = 0; block <= attentions; block++) {
    one.shapes.insert(one.shapes.end(), {{block < attentions ? 6 : 2, 2}, {2, 2}});
  }
  one.shapes.insert(one.shapes.end(), attentions + 1, {2});
  one.options.insert(one.options.end(), attentions, {false});
  one.options.insert(one.options.end(), {{1}, {1}, {false}, {attentions == 1}, {0}, {false}});
  Reference reference = {{one}, [=](const Arrays &x, const Options &, tensor_dtype_t) {
                           return transformer_layer(x, attentions, {1}, attentions == 1);
                         }};
  reference.slack = 16;
  return reference;
}

}  // namespace

References transformer_references() {
  // dropout_p, is_causal, enable_gqa and causal_alignment
  const Options plain = {{0}, {false}, {false}, {0}}, last_and_grouped = {{0}, {true}, {true}, {1}};
  return {
      {"gelu",
       {{{{{2, 3}}, {{0}}}, {{{2, 3}}, {{1}}}},
        gelu,
        [](auto dtype) { return is_inexact(dtype) ? dtype : TENSOR_F32; }}},
      {"layer_norm",
       {{{{{2, 3}, {3}, {3}}, {{3}, {1}}},
         {{{2, 2, 3}, {2, 3}}, {{2, 3}, {1}}},
         {{{3, 77}}, {{77}, {0}}},
         {{{0, 3}, {3}}, {{3}, {1}}}},
        layer_norm}},
      {"rms_norm",
       {{{{{2, 3}, {3}}, {{3}}}, {{{2, 2}, {2, 2}, {}}, {{2, 2}}, {{2, {{2}}}}}, {{{3, 77}}, {{77}}}}, rms_norm}},
      {"embedding",
       {{{{{2, 2}, {3, 2}}, {{none}}, {{0, {{2, 0, 1, 2}}}}},
         {{{2}, {3, 2}}, {{1}}, {{0, {{0, 2}, TENSOR_U8}}}},
         {{{0}, {3, 2}}, {{-1}}, {{0, {}}}}},
        embedding}},
      {"rotary_embedding",
       {{{{{3, 4}}, {{100}, {none}, {0}}},
         {{{2, 2, 5}, {2, 1}}, {{10}, {4}, {1}}, {{1, {{7, 0}}}}},
         {{{2, 4}, {2}, {2}}, {{0}, {none}, {0}}},
         {{{3, 2, 40}}, {{10000}, {none}, {1}}}},
        rotary_embedding}},
      {"scaled_dot_product_attention",
       {{{{{2, 2}, {3, 2}, {3, 1}, {3}}, plain},
         {{{4, 2, 1}, {2, 3, 1}, {2, 3, 2}}, last_and_grouped},
         {{{2, 1, 2, 2}, {2, 2}, {2, 1}, {2, 2}, {}}, {{0}, {true}, {false}, {0}}, {{3, {{0, 1, 1, 1}, TENSOR_BOOL}}}},
         {{{2, 2}, {0, 2}, {0, 3}}, plain}},
        attention}},
      {"multi_head_attention",
       {{{{{2, 2}, {2, 2}, {2, 2}, {6, 2}}, {{2}, {0}, {true}, {false}}},
         // These projections hardly round, so that the whole is as accurate as its attention.
         {{{1, 2, 2}, {3, 2, 2}, {3, 2, 2}, {6, 2}, {6}, {2, 3}, {1, 3}},
          {{1}, {0}, {false}, {false}},
          {{3, {{0, 1, 1, 0, -1, 0, 0, 1, 1, 0, 0, -1}}}, {4, {{0, 0, 0, 0, 1, -1}}}}}},
        multi_head_attention}},
      {"transformer_encoder_layer", layer_reference(1)},
      {"transformer_decoder_layer", layer_reference(2)},
  };
}
