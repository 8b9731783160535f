// Many tensors in a kernel's argument, so that nothing is uploaded. The plug-in has defined CAPACITY, a power of two.
#ifndef TENUTO_BACKENDS_CUDA_OPTIM_LISTS_CUH
#define TENUTO_BACKENDS_CUDA_OPTIM_LISTS_CUH

// Each block takes one chunk of one tensor.
template <typename Item>
struct List {
  int first_blocks[CAPACITY];  // beyond every block, where there is no item
  Item items[CAPACITY];

  TN_SCALAR int own_item() const {
    int found = 0;
    TN_UNROLL
    for (int leap = CAPACITY / 2; leap; leap /= 2) found += first_blocks[found + leap] <= (int)blockIdx.x ? leap : 0;
    return found;
  }

  TN_SCALAR int64_t own_chunk(int item) const { return (int)blockIdx.x - first_blocks[item]; }
};

#endif
