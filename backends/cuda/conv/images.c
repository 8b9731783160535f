#include "backends/cuda/conv/images.h"

#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"

enum { PACK_BYTES = 16, LINE_BYTES = 128, MOST_IN_A_STRIP = 64 };

int64_t tn_count_along(const tn_tensor *tensor, int first_axis, int end_axis) {
  int64_t count = 1;
  for (int axis = first_axis; axis < end_axis; axis++) count *= tensor->layout.axes[axis].size;
  return count;
}

// Of the innermost axis that moves, or the largest there is.
static int64_t least_stride(const tn_tensor *tensor, int first_axis, int end_axis) {
  int64_t least = INT64_MAX;
  for (const tn_axis *axis = tensor->layout.axes + first_axis; axis < tensor->layout.axes + end_axis; axis++) {
    if (axis->size > 1 && axis->stride) least = tn_smaller(least, tn_magnitude(axis->stride));
  }
  return least;
}

bool tn_lies_channels_last(const tn_tensor *tensor, tn_image_axes axes) {
  return least_stride(tensor, axes.first_channel, axes.first_position) <
         least_stride(tensor, axes.first_position, tensor->layout.rank);
}

// ---- Staging ----

// Counting from the innermost.
static int axis_at(const tn_image *image, int place) {
  const int rank = image->tensor->layout.rank, channels = image->axes.first_position - image->axes.first_channel;
  if (!image->is_channels_last || place >= rank - image->axes.first_channel) return rank - 1 - place;
  return place < channels ? image->axes.first_position - 1 - place : rank - 1 - (place - channels);
}

static bool lies_ready(const tn_image *image) {
  int64_t stride = 1;
  for (int place = 0; place < image->tensor->layout.rank; place++) {
    const tn_axis *axis = &image->tensor->layout.axes[axis_at(image, place)];
    if (axis->size > 1 && axis->stride != stride) return false;
    stride *= axis->size;
  }
  return (intptr_t)tn_data(image->tensor) % PACK_BYTES == 0;
}

// Runs a map from the image to its tensor, or the other way. A bias is the second load.
static tensor_status map_between(tn_gpu *gpu, const tn_program *program, const tn_image *image, bool fills_image,
                                 const tn_tensor *bias) {
  const tn_tensor *tensor = image->tensor;
  const int64_t item = tn_item_bytes(tensor->dtype);
  const int dense = !fills_image;
  tn_loops nest;
  tn_loops_start(&nest, bias ? 3 : 2);
  for (int place = 0; place < tensor->layout.rank; place++) {
    const int axis = axis_at(image, place), own = axis - image->axes.first_channel;
    int64_t *steps = tn_loops_add(&nest, tensor->layout.axes[axis].size);
    steps[!dense] = tensor->layout.axes[axis].stride * item;
    steps[2] = bias && own >= 0 && own < bias->layout.rank ? bias->layout.axes[own].stride * item : 0;
  }
  tn_lay_densely(&nest, dense, item);
  char *starts[TN_MAX_OPERANDS] = {[2] = bias ? tn_data(bias) : NULL};
  starts[dense] = image->data, starts[!dense] = tn_data(tensor);
  return tn_map_loops(gpu, program, &nest, starts);
}

static tensor_status copy(tn_gpu *gpu, const tn_image *image, bool fills_image) {
  tn_program program;
  tn_program_of_load(&program, image->tensor);
  return map_between(gpu, &program, image, fills_image, NULL);
}

tensor_status tn_open_images(tn_gpu *gpu, tn_image *images, int count, int outputs) {
  for (tn_image *image = images; image < images + count; image++) {
    if (!image->tensor) continue;
    image->data = tn_data(image->tensor);
    if (lies_ready(image)) continue;
    image->scratch_bytes = (size_t)(image->tensor->layout.count * tn_item_bytes(image->tensor->dtype));
    if (!(image->data = tn_take_block(gpu, image->scratch_bytes))) return tn_failure();
    if (image >= images + outputs) TN_TRY(copy(gpu, image, true));
  }
  return TENSOR_OK;
}

static void give_back(tn_gpu *gpu, tn_image *image) {
  if (image->scratch_bytes) tn_return_block(gpu, image->data, image->scratch_bytes);
  image->scratch_bytes = 0;
}

tensor_status tn_close_images(tn_gpu *gpu, tn_image *images, int count, int outputs, tensor_status status) {
  for (int i = 0; i < count; i++) {
    if (status == TENSOR_OK && i < outputs && images[i].scratch_bytes) status = copy(gpu, &images[i], false);
    give_back(gpu, &images[i]);
  }
  return status;
}

static uint8_t append(tn_program *program, tn_instruction instruction) {
  program->instructions[program->length] = instruction;
  return (uint8_t)program->length++;
}

static uint8_t converted(tn_program *program, uint8_t value, tn_dtype dtype) {
  const tn_dtype own = program->instructions[value].dtype;
  return own == dtype ? value : append(program, (tn_instruction){TN_CAST, dtype, own, .operands = {value}});
}

tensor_status tn_add_bias(tn_gpu *gpu, tn_image *image, const tn_tensor *bias) {
  const tn_dtype working = tn_working_dtype(bias->dtype);
  tn_program program;
  tn_program_of_load(&program, image->tensor);
  const uint8_t a = converted(&program, 0, working);
  const uint8_t b =
      converted(&program, append(&program, (tn_instruction){TN_LOAD, bias->dtype, .tensor = bias}), working);
  converted(&program, append(&program, (tn_instruction){TN_COMPUTE, working, working, {a, b}, .op = TN_OP_ID_ADD}),
            bias->dtype);
  tensor_status status = map_between(gpu, &program, image, false, bias);
  give_back(gpu, image);
  return status;
}

// ---- Arguments ----

tn_image_divisor tn_image_divisor_of(int64_t value) {
  const int64_t divider = tn_divider_of(value);
  return (tn_image_divisor){(uint32_t)value, (uint32_t)divider, (uint32_t)(divider >> 32)};
}

// With the channels last, a strip is a cache line wide, or half of one if that leaves no thread idle.
static int64_t threads_across(tn_strip_request asked) {
  if (!asked.is_channels_last) {
    const int64_t down = tn_power_of_two_for(tn_divide_up(asked.items, asked.least_items), TN_BLOCK_THREADS);
    return tn_smaller(TN_BLOCK_THREADS / down, MOST_IN_A_STRIP);
  }
  const int64_t packs = asked.channels / asked.pack, line = LINE_BYTES / (asked.pack * asked.item_bytes);
  return packs % line == line / 2 ? line / 2 : tn_power_of_two_for(packs, line);
}

tn_strips tn_strips_for(tn_strip_request asked) {
  const int64_t across = threads_across(asked), down = TN_BLOCK_THREADS / across;
  const int64_t strips = tn_divide_up(asked.channels, asked.is_channels_last ? across * asked.pack : across);
  const int64_t parts = tn_smaller(tn_divide_up(asked.items, down * asked.least_items),
                                   tn_larger(asked.most_blocks / strips / asked.owners, 1));
  return (tn_strips){(uint32_t)asked.channels, (uint32_t)asked.items, (uint32_t)__builtin_ctzll((uint64_t)down),
                     tn_image_divisor_of(strips), tn_image_divisor_of(parts)};
}

tn_channel_vector tn_channel_vector_of(const tn_tensor *vector, int axis) {
  if (!vector) return (tn_channel_vector){0};
  return (tn_channel_vector){tn_data(vector), vector->layout.axes[axis].stride, vector->dtype};
}

int64_t tn_pack_of(int64_t count, tn_dtype dtype, int64_t most) {
  return tn_smaller(count & -count, tn_smaller(most, PACK_BYTES / tn_item_bytes(dtype)));
}

void tn_print_image_prelude(tn_string *source, tn_dtype dtype, bool is_channels_last, int pack) {
  tn_print_prelude(source, false);
  tn_print(source, "#define ELEMENT %s\nconstexpr bool IS_LAST = %d;\nconstexpr int PACK = %d, STRIP = %d;\n",
           tn_suffixes[dtype], is_channels_last, pack, MOST_IN_A_STRIP);
  tn_print(source, "enum { F16 = %d, BF16 = %d, F32 = %d };\n", TN_F16, TN_BF16, TN_F32);
}

void tn_print_sliding(tn_string *source, char name, int taps, int stride, int dilation, int before) {
  tn_print(source, "#define SLIDING_%c Sliding<%d, %d, %d, %d>\n", name, taps, stride, dilation, before);
}
