#ifndef TENUTO_TESTS_CUDA_CACHE_FOLDER_H
#define TENUTO_TESTS_CUDA_CACHE_FOLDER_H

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/cuda/emulation.h"

namespace fs = std::filesystem;

// Gives a test a kernel cache of its own. Each device loads its kernels once, so a second device stands for a later
// process.
class WithCacheFolder : public TensorTest {
 protected:
  fs::path folder = fs::path(testing::TempDir()) / testing::UnitTest::GetInstance()->current_test_info()->name();

  WithCacheFolder() { setenv("TENUTO_KERNEL_CACHE", folder.c_str(), 1); }
  ~WithCacheFolder() override {
    setenv("TENUTO_KERNEL_CACHE", "", 1);
    fs::remove_all(folder);
  }
};

#endif
