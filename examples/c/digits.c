// Trains a small network on handwritten digits:
//   cc digits.c $(pkg-config --cflags --libs tenuto) -o digits && ./digits ../data/digits.csv [DEVICE]
#include <stdio.h>
#include <stdlib.h>
#include <tenuto/tenuto.h>
#include <time.h>

enum { IMAGES = 1797, PIXELS = 64, HIDDEN = 64, CLASSES = 10, EPOCHS = 60, BATCHES = 24 };
enum { W1, B1, W2, B2, WEIGHTS };
static const double rate = 0.3;

#define DIMS(...) (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

static tensor_t *scores(tensor_t **weights, tensor_t *rows) {
  tensor_t *pixels = tensor_divide(tensor_slice(rows, 1, 0, PIXELS, 1), tensor_scalar_i64(16));
  tensor_t *hidden = tensor_relu(tensor_add(tensor_matmul(pixels, weights[W1]), weights[B1]));
  return tensor_add(tensor_matmul(hidden, weights[W2]), weights[B2]);
}

static tensor_t *cross_entropy(tensor_t **weights, tensor_t *rows) {
  static const int64_t digits[CLASSES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  tensor_t *classes =
      tensor_from_buffer(TENSOR_I64, digits, sizeof digits, DIMS(CLASSES), TENSOR_I64, tensor_device(rows));
  tensor_t *is_label = tensor_equal(tensor_slice(rows, 1, PIXELS, TENSOR_NO_BOUND, 1), classes);
  tensor_t *chosen = tensor_multiply(tensor_log_softmax(scores(weights, rows), 1), is_label);
  return tensor_negative(tensor_mean_all(tensor_sum(chosen, DIMS(1), false, TENSOR_DEFAULT_DTYPE)));
}

// The scope frees every temporary of the step.
static void train(tensor_t **weights, tensor_t *training, int batch) {
  tensor_scope_t *scope = tensor_scope_open();
  tape_t *tape = tape_open();
  tape_backward(tape, cross_entropy(weights, tensor_slice(training, 0, batch, TENSOR_NO_BOUND, BATCHES)));
  tape_close(tape);
  for (tensor_t **weight = weights; weight < weights + WEIGHTS; weight++) {
    tensor_subtract_into(*weight, *weight, tensor_multiply(tensor_grad(*weight), tensor_scalar_f64(rate)));
    tensor_clear_grad(*weight);
  }
  tensor_scope_close(scope);
}

static tensor_t *load(const char *path, tensor_device_t device) {
  static float table[IMAGES * (PIXELS + 1)];
  char number[16];
  size_t count = 0;
  FILE *file = fopen(path, "r");
  while (file && count < sizeof table / sizeof *table && fscanf(file, "%15[^,\n]%*c", number) == 1) {
    table[count++] = strtof(number, NULL);
  }
  if (file) fclose(file);
  return tensor_from_buffer(TENSOR_F32, table, count * sizeof *table, DIMS(IMAGES, PIXELS + 1), TENSOR_F32, device);
}

static tensor_t *random_weight(int64_t inputs, int64_t outputs, tensor_device_t device) {
  return tensor_divide(tensor_randn(DIMS(inputs, outputs), TENSOR_F32, device), tensor_scalar_i64(8));
}

static double value_of(tensor_t *t) {
  double value = 0;
  tensor_read_as(t, TENSOR_F64, &value, sizeof value);
  return value;
}

static double now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
  tensor_scope_t *scope = tensor_scope_open();
  tensor_device_t device = tensor_device_from_name(argc > 2 ? argv[2] : "cpu");
  tensor_t *thirds = tensor_view(load(argc > 1 ? argv[1] : "digits.csv", device), DIMS(-1, 3, PIXELS + 1));
  tensor_t *training = tensor_reshape(tensor_slice(thirds, 1, 0, 2, 1), DIMS(-1, PIXELS + 1));
  tensor_t *held_out = tensor_select(thirds, 1, 2);

  tensor_manual_seed(1);
  tensor_t *weights[WEIGHTS];
  weights[W1] = random_weight(PIXELS, HIDDEN, device);
  weights[B1] = tensor_create(TENSOR_F32, DIMS(HIDDEN), device);
  weights[W2] = random_weight(HIDDEN, CLASSES, device);
  weights[B2] = tensor_create(TENSOR_F32, DIMS(CLASSES), device);
  for (int weight = 0; weight < WEIGHTS; weight++) tensor_set_requires_grad(weights[weight], true);

  double start = now();
  for (int epoch = 1; epoch <= EPOCHS && tensor_last_status() == TENSOR_OK; epoch++) {
    for (int batch = 0; batch < BATCHES; batch++) train(weights, training, batch);
    if (epoch % 10 == 0) printf("epoch %d loss %.6f\n", epoch, value_of(cross_entropy(weights, training)));
  }
  double seconds = now() - start;

  tensor_t *guesses = tensor_argmax(scores(weights, held_out), DIMS(1), false);
  double accuracy = value_of(tensor_mean_all(tensor_equal(guesses, tensor_select(held_out, 1, PIXELS))));
  tensor_scope_close(scope);
  // A failure passes through every later call as NULL, so one check is enough.
  if (tensor_last_status() != TENSOR_OK) return fprintf(stderr, "%s\n", tensor_last_error()), EXIT_FAILURE;
  printf("accuracy %.4f seconds %.3f\n", accuracy, seconds);
  return EXIT_SUCCESS;
}
