// What the recurrent layers and the measures of direction mean.
#include <cmath>
#include <utility>

#include "tests/ops/models.h"
#include "tests/support/brevity.h"

namespace {

using Reals = std::vector<Real>;
enum Cell { tanh_cell, relu_cell, lstm_cell, gru_cell };

Reals row_of(const Array &x, int64_t row) {
  Reals values;
  for (int64_t i = 0; i < x.shape.back(); i++) values.push_back(x.values[row * x.shape.back() + i].real());
  return values;
}

Reals affine(const Reals &x, const Array &weight, const Array *bias) {
  Reals y = bias ? row_of(*bias, 0) : Reals(weight.shape[0]);
  for (size_t i = 0; i < weight.values.size(); i++) y[i / x.size()] += weight.values[i].real() * x[i % x.size()];
  return y;
}

Real sigmoid(Real x) { return 1 / (1 + std::exp(-x)); }

// `weights` are the four of one direction.
void step(Cell cell, const Array *weights, const Reals &x, Reals &h, Reals &c) {
  const Reals p = affine(x, weights[0], weights + 2), q = affine(h, weights[1], weights + 3);
  for (size_t i = 0, size = h.size(); i < size; i++) {
    auto sum = [&](int gate) { return p[gate * size + i] + q[gate * size + i]; };
    if (cell == lstm_cell) {
      c[i] = sigmoid(sum(1)) * c[i] + sigmoid(sum(0)) * std::tanh(sum(2));
      h[i] = sigmoid(sum(3)) * std::tanh(c[i]);
    } else if (cell == gru_cell) {
      Real n = std::tanh(p[2 * size + i] + sigmoid(sum(0)) * q[2 * size + i]);
      h[i] = (1 - sigmoid(sum(1))) * n + sigmoid(sum(1)) * h[i];
    } else {
      h[i] = cell == relu_cell ? std::max(sum(0), 0.0L) : std::tanh(sum(0));
    }
  }
}

void put_row(Array &to, int64_t first, const Reals &row) {
  std::copy(row.begin(), row.end(), to.values.begin() + first);
}

// The inputs are x, the states, the lengths and the weights, and the options begin with num_layers and bidirectional.
Array network(Cell cell, const Arrays &x, const Options &o) {
  const int states = cell == lstm_cell ? 2 : 1;
  const int64_t ways = 1 + o[1][0], steps = x[0].shape[0], batch = x[0].shape[1], size = x[1].shape[2];
  Arrays results = {x[0], x[1], x[states]};
  for (int64_t layer = 0; layer < o[0][0]; layer++) {
    const Array input = std::exchange(results[0], filled({steps, batch, ways * size}, 0));
    for (int64_t place = layer * ways * batch; place < (layer + 1) * ways * batch; place++) {
      const int64_t row = place % batch, way = place / batch % ways, length = whole(x[states + 1].values[row]);
      Reals h = row_of(x[1], place), c = row_of(x[states], place);
      for (int64_t turn = 0; turn < length; turn++) {
        const int64_t token = (way ? length - 1 - turn : turn) * batch + row;
        step(cell, &x[states + 2 + 4 * (place / batch)], row_of(input, token), h, c);
        put_row(results[0], (token * ways + way) * size, h);
      }
      put_row(results[1], place * size, h);
      put_row(results[2], place * size, c);
    }
  }
  return results[o.back()[0]];
}

// The inputs are x, the weights and the states.
Array one_step(Cell cell, const Arrays &x, const Options &o) {
  Arrays results = {x[5], x.back()};
  for (int64_t row = 0; row < count_of(x[0].shape) / x[0].shape.back(); row++) {
    Reals h = row_of(x[5], row), c = row_of(x.back(), row);
    step(cell, &x[1], row_of(x[0], row), h, c);
    put_row(results[0], row * x[5].shape.back(), h);
    put_row(results[1], row * x[5].shape.back(), c);
  }
  return results[o.back()[0]];
}

Reference loose(const std::vector<Case> &cases, const decltype(Reference::compute) &compute) {
  Reference reference{cases, compute};
  reference.slack = 16;  // several roundings follow each other
  if (is_brief()) reference.cases.resize(1);
  return reference;
}

// For each result, two sequences in both directions. `last` is any option after the usual ones.
std::vector<Case> networks(int64_t gates, const Options &last = {}) {
  const int states = gates == 4 ? 2 : 1;
  Case one = {{{2, 2, 1}}, {{1}, {true}, {false}, {0}, {false}}, {{states + 1, {{1, 2}}}}};
  one.options.insert(one.options.end(), last.begin(), last.end());
  one.shapes.insert(one.shapes.end(), states, {2, 2, 1});
  one.shapes.push_back({2});
  for (int way = 0; way < 2; way++) one.shapes.insert(one.shapes.end(), {{gates, 1}, {gates, 1}, {gates}, {gates}});
  std::vector<Case> cases;
  for (; one.result <= states; one.result++) cases.push_back(one);
  return cases;
}

Case cell_case(int64_t gates, const Options &options, int result = 0) {
  Case one = {{{1, 1}, {2 * gates, 1}, {2 * gates, 2}, {2 * gates}, {2 * gates}}, options, {}, result};
  one.shapes.insert(one.shapes.end(), gates == 4 ? 2 : 1, {1, 2});
  return one;
}

Array pad_sequence(const Arrays &x, const Options &o, tensor_dtype_t) {
  Shape shape = x[0].shape;
  for (const Array &each : x) shape[0] = std::max(shape[0], each.shape[0]);
  const int64_t longest = shape[0], batch_axis = !o[0][0];
  shape.insert(shape.begin() + batch_axis, static_cast<int64_t>(x.size()));
  return tabulate(shape, [&](Shape at) {
    const Array &own = x[at[batch_axis]];
    at.erase(at.begin() + batch_axis);
    at[0] -= o[2][0] ? longest - own.shape[0] : 0;
    return at[0] >= 0 && at[0] < own.shape[0] ? own[at] : Real(o[1][0]);
  });
}

Array unit_vectors(const Array &x, Real p, const Shape &axes, Real eps) {
  const Array sums =
      reduced(tabulate(x.shape, [&](const Shape &at) { return std::pow(std::abs(x[at]), p); }), axes, true, total);
  return tabulate(x.shape, [&](const Shape &at) { return x[at] / std::max(std::pow(sums[at].real(), 1 / p), eps); });
}

Array cosine_similarity(const Arrays &x, const Options &o, tensor_dtype_t) {
  Arrays units;
  for (const Array &each : x) {
    const Array whole_of_it = tabulate(broadcast(x[0].shape, x[1].shape), [&](const Shape &at) { return each[at]; });
    units.push_back(unit_vectors(whole_of_it, 2, o[0], Real(o[1][0])));
  }
  return reduced(tabulate(units[0].shape, [&](const Shape &at) { return units[0][at] * units[1][at]; }), o[0], false,
                 total);
}

}  // namespace

References recurrent_references() {
  std::vector<Case> plain = networks(1, {{tanh_cell}});
  plain.push_back(networks(1, {{relu_cell}})[0]);
  return {
      {"lstm", loose(networks(4), COMPUTE(network(lstm_cell, x, o)))},
      {"gru", loose(networks(3), COMPUTE(network(gru_cell, x, o)))},
      {"rnn", loose(plain, COMPUTE(network(Cell(o[5][0]), x, o)))},
      {"lstm_cell", loose({cell_case(4, {}), cell_case(4, {}, 1)}, COMPUTE(one_step(lstm_cell, x, o)))},
      {"gru_cell", loose({cell_case(3, {})}, COMPUTE(one_step(gru_cell, x, o)))},
      {"rnn_cell",
       loose({cell_case(1, {{tanh_cell}}), cell_case(1, {{relu_cell}})}, COMPUTE(one_step(Cell(o[0][0]), x, o)))},
      {"initial_recurrent_weight", {{{{}, {{0}, {3}, {0}, {2}, {true}, {false}, {0}}}}, COMPUTE(filled({6, 0}, 0))}},
      {"pad_sequence",
       {{{{{2, 2}, {3, 2}, {0, 2}}, {{false}, {1}, {0}}}, {{{1}, {3}}, {{true}, {0}, {1}}}}, pad_sequence}},
      {"normalize",
       {{{{{2, 3}}, {{2}, {1}, {1}}}, {{{2, 2, 2}}, {{3}, {0, -1}, {1}}}, {{{3}}, {{1}, {0}, {100}}}},
        COMPUTE(unit_vectors(x[0], Real(o[0][0]), o[1], Real(o[2][0])))}},
      {"cosine_similarity", {{{{{2, 3}, {2, 3}}, {{1}, {1}}}, {{{2, 1, 3}, {2, 1}}, {{-1}, {1}}}}, cosine_similarity}},
  };
}
