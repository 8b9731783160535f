// The disk cache of kernels.
#include "tests/cuda/cache_folder.h"

namespace {

class KernelCache : public WithCacheFolder {
 protected:
  // Each test has a dtype of its own, whose kernel no other has loaded.
  static int64_t compilations(tensor_dtype_t dtype, int ordinal) {
    return counted(TN_DOUBLE_COMPILATIONS,
                   [&] { EXPECT_TRUE(holds_values(tensor_ones(DIMS(2), dtype, tensor_cuda(ordinal)), {1, 1})); });
  }

  fs::path only_file() const {
    std::vector<fs::path> files(fs::directory_iterator(folder), {});
    EXPECT_EQ(files.size(), 1U);
    return files.at(0);
  }
};

TEST_F(KernelCache, SparesTheNextCompilation) {
  EXPECT_EQ(compilations(TENSOR_U8, 0), 1);
  EXPECT_EQ(compilations(TENSOR_U8, 1), 0);
}

TEST_F(KernelCache, ThatIsTruncatedIsReplaced) {
  EXPECT_EQ(compilations(TENSOR_U16, 0), 1);
  auto size = fs::file_size(only_file());
  fs::resize_file(only_file(), size - 100);
  EXPECT_EQ(compilations(TENSOR_U16, 1), 1);
  EXPECT_GT(fs::file_size(only_file()), size - 100);
}

TEST_F(KernelCache, WithAChangedByteIsNotTrusted) {
  EXPECT_EQ(compilations(TENSOR_U32, 0), 1);
  std::fstream file(only_file(), std::ios::in | std::ios::out | std::ios::binary);
  int byte = file.seekg(-500, std::ios::end).get();
  file.seekp(-500, std::ios::end).put(static_cast<char>(~byte)).flush();
  EXPECT_EQ(compilations(TENSOR_U32, 1), 1);
}

TEST_F(KernelCache, ThatCannotBeWrittenDoesNoHarm) {
  std::ofstream(folder) << "a file where the folder should be";
  EXPECT_EQ(compilations(TENSOR_U64, 0), 1);
  EXPECT_EQ(compilations(TENSOR_U64, 1), 1);
}

TEST_F(KernelCache, OverItsLimitLosesTheKernelsLongestUnusedAndNothingElse) {
  fs::create_directories(folder);
  const char *names[] = {"notes.txt", "0123456789abcdef", "00000000000000ff"};
  auto time = fs::file_time_type::clock::now() - std::chrono::hours(3);
  for (const char *name : names) {
    std::ofstream(folder / name) << std::string(600000, 'x');
    fs::last_write_time(folder / name, time += std::chrono::minutes(1));
  }
  setenv("TENUTO_KERNEL_CACHE_MB", "1", 1);
  tensor_t *x = tensor_to_device(vector({1, 0}, TENSOR_I8), tensor_cuda(1));
  for (int dtype = TENSOR_BOOL; dtype <= TENSOR_C128 && fs::exists(folder / names[1]); dtype++) {
    EXPECT_NE(tensor_astype(x, static_cast<tensor_dtype_t>(dtype)), nullptr);
  }
  unsetenv("TENUTO_KERNEL_CACHE_MB");
  EXPECT_TRUE(fs::exists(folder / names[0]));
  EXPECT_FALSE(fs::exists(folder / names[1]));
  EXPECT_TRUE(fs::exists(folder / names[2]));
}

}  // namespace
