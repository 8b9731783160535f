// Convolution and its two gradients in cuDNN's double. The axes of x are [sample, channel, position...], those of w
// [filter, channel of its group, tap...], and those of y [sample, filter, window...].
#include "tests/cuda/doubles/cudnn.h"

namespace doubles::cudnn {
namespace {

enum Which : uint8_t { kX, kW, kY };

struct Names {
  Name tensors[3], settings, alpha, beta;
};

#define NAMES(kind, x, w, y)                                                                      \
  {{CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##x, CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##w, \
    CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_##y},                                               \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_CONV_DESC,                                           \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_ALPHA,                                               \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_BETA}

// By the tensor that the operation finds.
const Names kNames[] = {NAMES(BWD_DATA, DX, W, DY), NAMES(BWD_FILTER, X, DW, DY), NAMES(FORWARD, X, W, Y)};

struct Convolution {
  Convolution(const Descriptor &operation, const Names &names)
      : x(operation.child(names.tensors[kX])),
        w(operation.child(names.tensors[kW])),
        y(operation.child(names.tensors[kY])),
        settings(operation.child(names.settings)),
        strides(settings.integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)),
        dilations(settings.integers(CUDNN_ATTR_CONVOLUTION_DILATIONS)),
        before(settings.integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)),
        after(settings.integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)) {}

  // The place in a channel of x that a tap of a window reads, or -1 in the padding. Both count row-major.
  int64_t place_of(int64_t window, int64_t tap) const {
    int64_t place = 0, scale = 1;
    for (size_t axis = x.sizes.size() - 1; axis > 1; axis--) {
      int64_t at =
          (window % y.sizes[axis] * strides[axis - 2]) + (tap % w.sizes[axis] * dilations[axis - 2]) - before[axis - 2];
      if (at < 0 || at >= x.sizes[axis]) return -1;
      place += at * scale, scale *= x.sizes[axis];
      window /= y.sizes[axis], tap /= w.sizes[axis];
    }
    return place;
  }

  Tensor x, w, y;
  const Descriptor &settings;
  Sizes strides, dilations, before, after;
};

template <Which found>
void check(const Descriptor &operation) {
  const Convolution self(operation, kNames[found]);
  const Sizes &x = self.x.sizes, &w = self.w.sizes, &y = self.y.sizes;
  auto axes = size_t(self.settings.value<int64_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64));
  require(axes == 2 || axes == 3, "a convolution has two spatial axes or three", CUDNN_STATUS_NOT_SUPPORTED);
  for (const Sizes *each : {&x, &w, &y}) require(each->size() == axes + 2, "a tensor has the wrong rank");
  for (const Sizes *each : {&self.strides, &self.dilations, &self.before, &self.after})
    require(each->size() == axes, "a setting has the wrong length");
  require(x[0] == y[0] && y[1] == w[0] && x[1] % w[1] == 0 && w[0] % (x[1] / w[1]) == 0, "the channels do not fit");
  for (size_t i = 0; i < axes; i++) {
    require(self.strides[i] > 0 && self.dilations[i] > 0 && self.before[i] >= 0 && self.after[i] >= 0, "a bad setting");
    int64_t room = x[i + 2] + self.before[i] + self.after[i] - ((w[i + 2] - 1) * self.dilations[i]) - 1;
    require(room >= 0 && y[i + 2] == (room / self.strides[i]) + 1, "y has the wrong size");
  }
  const bool is_double = self.x.type == CUDNN_DATA_DOUBLE;
  auto sums = self.settings.value<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE);
  auto mode =
      self.settings.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE);
  auto factor = [&](Name name) {
    return is_double ? operation.value<double>(name, CUDNN_TYPE_DOUBLE)
                     : operation.value<float>(name, CUDNN_TYPE_FLOAT);
  };
  require(self.w.type == self.x.type && self.y.type == self.x.type &&
              sums == (is_double ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT),
          "the types do not go together", CUDNN_STATUS_NOT_SUPPORTED);
  require(mode == CUDNN_CROSS_CORRELATION && factor(kNames[found].alpha) == 1 && factor(kNames[found].beta) == 0,
          "the double only has plain correlation", CUDNN_STATUS_NOT_SUPPORTED);
}

template <Which found>
void compute(const Descriptor &operation, const std::vector<const Values *> &inputs, Values &output) {
  const Convolution self(operation, kNames[found]);
  const int64_t samples = self.x.sizes[0], channels = self.x.sizes[1], filters = self.w.sizes[0],
                members = self.w.sizes[1];
  const int64_t places = self.x.count() / samples / channels, windows = self.y.count() / samples / filters;
  const int64_t taps = self.w.count() / filters / members, filters_in_a_group = filters / (channels / members);
  for (int64_t i = 0; i < windows * taps; i++) {
    const int64_t window = i / taps, tap = i % taps, place = self.place_of(window, tap);
    for (int64_t row = 0; place >= 0 && row < samples * filters; row++) {
      const int64_t filter = row % filters,
                    first = (row / filters * channels) + (filter / filters_in_a_group * members);
      for (int64_t member = 0; member < members; member++) {
        const int64_t at[] = {((first + member) * places) + place, (((filter * members) + member) * taps) + tap,
                              (row * windows) + window};
        output[at[found]] += (*inputs[0])[at[(found + 1) % 3]] * (*inputs[1])[at[(found + 2) % 3]];
      }
    }
  }
}

template <Which found>
bool add(cudnnBackendDescriptorType_t kind) {
  const Name *tensors = kNames[found].tensors;
  return add_operation(
      {kind, {tensors[(found + 1) % 3], tensors[(found + 2) % 3]}, tensors[found], check<found>, compute<found>});
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const bool are_added = add<kY>(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) &&
                       add<kX>(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) &&
                       add<kW>(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR);

}  // namespace
}  // namespace doubles::cudnn
