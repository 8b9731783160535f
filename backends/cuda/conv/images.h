// What the drivers of convolution, pooling and their norms share. Their kernels take *images*: dense and aligned
// tensors of [sample, channel, position] or, with the channels last, of [sample, position, channel].
#ifndef TENUTO_BACKENDS_CUDA_CONV_IMAGES_H
#define TENUTO_BACKENDS_CUDA_CONV_IMAGES_H

#include "backends/cuda/runtime/launch.h"

// A tensor's axes from `first_channel` on are its channels, and those from `first_position` on its positions.
typedef struct {
  int first_channel, first_position;
} tn_image_axes;

#define TN_PLAIN_IMAGE ((tn_image_axes){1, 2})

int64_t tn_count_along(const tn_tensor *tensor, int first_axis, int end_axis);

// Whether an image with its channels last is closer to the tensor's layout. It is where there is only one position.
bool tn_lies_channels_last(const tn_tensor *tensor, tn_image_axes axes);

// Kernels count elements in 32 bits.
static inline bool tn_fits_image(const tn_tensor *tensor) { return tensor->layout.count < INT32_MAX - (1 << 24); }

// ---- Staging ----

typedef struct {
  const tn_tensor *tensor;  // or NULL, and then so is the data
  tn_image_axes axes;
  bool is_channels_last;
  char *data;            // the tensor's own, where it is such an image
  size_t scratch_bytes;  // 0 in that case
} tn_image;

// Finds the data of some images, and fills all but the first `outputs`. tn_close_images has to follow in any case.
tensor_status tn_open_images(tn_gpu *gpu, tn_image *images, int count, int outputs);

// If `status` is no failure, it copies the outputs to their tensors. It gives the scratch back, and returns the status.
tensor_status tn_close_images(tn_gpu *gpu, tn_image *images, int count, int outputs, tensor_status status);

// The same for one output, to which it adds a bias that has its channel axes and its dtype.
tensor_status tn_add_bias(tn_gpu *gpu, tn_image *image, const tn_tensor *bias);

// ---- The arguments of images.cuh ----

typedef struct {
  uint32_t value, multiplier, shift;
} tn_image_divisor;

tn_image_divisor tn_image_divisor_of(int64_t value);

// Blocks that share out the channels in strips, and each channel's items of work in parts.
typedef struct {
  uint32_t channels, items, down_shift;
  tn_image_divisor strips, parts;
} tn_strips;

typedef struct {
  bool is_channels_last;
  int64_t owners, channels, items;  // an owner is a sample or the whole batch, and has that many items in each channel
  int64_t pack, item_bytes;         // with the channels last, a thread takes a pack of them
  int64_t least_items;              // that are worth a thread
  int64_t most_blocks;              // as far as more items for each thread can hold them to that
} tn_strip_request;

tn_strips tn_strips_for(tn_strip_request asked);

static inline tn_launch_shape tn_strips_shape(tn_strips strips, int64_t owners) {
  return (tn_launch_shape){{owners * strips.strips.value * strips.parts.value}, TN_BLOCK_THREADS, 0};
}

// A vector of any real dtype. Its data is NULL if it is absent.
typedef struct {
  char *data;
  int64_t stride, dtype;
} tn_channel_vector;

tn_channel_vector tn_channel_vector_of(const tn_tensor *vector, int axis);

// The most elements, up to `most` and to 16 bytes, in packs of which `count` is made.
int64_t tn_pack_of(int64_t count, tn_dtype dtype, int64_t most);

// Begins the source of a kernel that includes images.cuh.
void tn_print_image_prelude(tn_string *source, tn_dtype dtype, bool is_channels_last, int pack);

// Defines a Sliding of images.cuh.
void tn_print_sliding(tn_string *source, char name, int taps, int stride, int dilation, int before);

#endif
