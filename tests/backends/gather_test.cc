#include "tests/backends/sweep.h"

namespace {

struct Selection {
  Shape table, chosen;
  Array coordinates;
  Shape places;  // of each chosen element in the row-major table
};

class Gather : public Sweep {
 protected:
  const std::vector<tensor_dtype_t> of_each_size = {TENSOR_I8, TENSOR_I16, TENSOR_F32, TENSOR_C64, TENSOR_C128};

  // Along each axis of the chosen elements, the table moves, or the coordinates do, or both.
  Selection draw_selection(int round) {
    tensor_set_num_threads(1 + round % 3);
    Selection self;
    Shape sizes(round % 4 ? 1 : 2 + random() % 2), others, choices;
    do {
      others = choices = draw_shape(1 + round % 3, round % 10 ? 5000 : 70000);
      if (round % 5 == 1) others.back() = choices.back() = one_of<int64_t>({2, 8, 12, 32});
      for (size_t axis = 0; axis < others.size(); axis++) {
        bool is_row = axis + 1 == others.size() ? random() % 3 : random() % 3 == 0;
        if (random() % 4) (is_row ? choices : others)[axis] = 1;
      }
      for (int64_t &size : sizes) size = one_of<int64_t>({1, 2, 3, 10, 300});
    } while (count_of(sizes) * count_of(others) > 70000);
    self.chosen = broadcast(others, choices);
    self.table = sizes;
    self.table.insert(self.table.end(), others.begin(), others.end());
    choices.insert(choices.begin(), static_cast<int64_t>(sizes.size()));
    self.coordinates = tabulate(
        choices, [&](const Shape &at) { return static_cast<int64_t>(random() % (2 * sizes[at[0]])) - sizes[at[0]]; });

    int64_t each = count_of(choices) / choices[0];
    for_each_index(self.chosen, [&](const Shape &index) {
      int64_t choice = 0, place = 0;
      for (size_t axis = 0; axis < index.size(); axis++)
        choice = choice * choices[axis + 1] + index[axis] % choices[axis + 1];
      for (int64_t size : sizes) {
        place = place * size + (static_cast<int64_t>(self.coordinates.values[choice].real()) + size) % size;
        choice += each;
      }
      for (size_t axis = 0; axis < index.size(); axis++) place = place * others[axis] + index[axis] % others[axis];
      self.places.push_back(place);
    });
    return self;
  }

  // Whole rows move in wider units, as far as they are aligned.
  tensor_t *draw_operand(const Shape &shape, tensor_dtype_t dtype, bool may_broadcast) {
    if (random() % 3 == 0) return draw_view(shape, dtype, may_broadcast);
    Shape wider = shape;
    wider.back() += one_of<int64_t>({0, 0, 1, 2, 16});
    int64_t start = random() % 2 ? wider.back() - shape.back() : 0;
    return tensor_slice(make(sample(wider, dtype, random()), dtype), -1, start, start + shape.back(), 1);
  }
};

TEST_F(Gather, TakesByAnyCoordinatesFromAnyLayout) {
  for (int round = 0; round < rounds(100); round++) {
    Scope scope;
    Selection selection = draw_selection(round);
    tensor_dtype_t dtype = one_of(of_each_size);
    tensor_t *table = draw_operand(selection.table, dtype, true), *taken = draw_operand(selection.chosen, dtype, false);
    tensor_t *coordinates = draw_holding(selection.coordinates, TENSOR_I64);
    Array elements = read(table), expected{selection.chosen, {}};
    for (int64_t i : selection.places) expected.values.push_back(elements.values[i]);
    ASSERT_OK(tensor_take_at_into(taken, table, coordinates));
    ASSERT_TRUE(holds(taken, expected)) << describe(table) << " at" << describe(coordinates) << " into"
                                        << describe(taken);
  }
}

TEST_F(Gather, PutsTheLastValueOrOnAGpuAny) {
  for (int round = 0; round < rounds(100); round++) {
    Scope scope;
    Selection selection = draw_selection(round);
    tensor_dtype_t dtype = one_of(of_each_size);
    tensor_t *table = draw_operand(selection.table, dtype, false),
             *values = draw_operand(selection.chosen, dtype, true);
    tensor_t *coordinates = draw_holding(selection.coordinates, TENSOR_I64);
    Array expected = read(table), given = read(values);
    ASSERT_OK(tensor_put_at_into(table, table, coordinates, values, false));
    const Value *value = given.values.data();
    for (int64_t i : selection.places) expected.values[i] = *value++;
    if (device() != TENSOR_CPU) {
      Array actual = read(table);
      value = given.values.data();
      for (int64_t i : selection.places) {
        if (*value++ == actual.values[i]) expected.values[i] = actual.values[i];
      }
    }
    ASSERT_TRUE(holds(table, expected)) << describe(table) << " at" << describe(coordinates) << " of"
                                        << describe(values);
  }
}

TEST_F(Gather, AddsEveryValueInEveryDtype) {
  for (int round = 0; round < rounds(90); round++) {
    Scope scope;
    Selection selection = draw_selection(round);
    tensor_dtype_t dtype = all_dtypes()[round / rounds(6)];
    tensor_t *table = draw_operand(selection.table, dtype, false),
             *values = draw_operand(selection.chosen, dtype, true);
    tensor_t *coordinates = draw_holding(selection.coordinates, TENSOR_I64);
    Array expected = read(table), given = read(values);
    const Value *value = given.values.data();
    for (int64_t i : selection.places) expected.values[i] += *value++;
    for (Value &sum : expected.values) sum = as_dtype(sum, dtype);
    ASSERT_OK(tensor_put_at_into(table, table, coordinates, values, true));
    ASSERT_TRUE(holds(table, expected)) << describe(table) << " at" << describe(coordinates) << " of"
                                        << describe(values);
  }
}

// The runs of equal positions begin and end anywhere among a GPU's chunks.
TEST_F(Gather, AddsRowsHoweverOftenEachIsChosenAndRoundsOnce) {
  int round = 0;
  for (tensor_dtype_t dtype : {TENSOR_BF16, TENSOR_F32}) {
    for (auto [rows, count] : {std::pair{1, 700}, {3, 64}, {40, 333}, {900, 17}, {5, 16}, {70, 2500}}) {
      Scope scope;
      const int64_t width = round % 3 ? 16 : 11;
      const Array positions = tabulate({1, count, 1}, [&, size = rows](const Shape &) -> Real {
        return static_cast<int>(random() % (2 * size)) - size;
      });
      tensor_t *table =
          round++ % 3 == 2 ? draw_view({rows, width}, dtype, false) : make(sample({rows, width}, dtype, 1), dtype);
      const Array given = sample({count, width}, dtype, round);
      Array expected = read(table);
      for (int64_t i = 0; i < count * width; i++) {
        const int64_t row = (static_cast<int64_t>(positions.values[i / width].real()) + rows) % rows;
        expected.values[row * width + i % width] += given.values[i];
      }
      for (Value &sum : expected.values) sum = as_dtype(sum, dtype);
      ASSERT_OK(tensor_put_at_into(table, table, make(positions, TENSOR_I64), make(given, dtype), true));
      ASSERT_TRUE(holds(table, expected)) << describe(table) << " at " << count;
    }
  }
}

}  // namespace
