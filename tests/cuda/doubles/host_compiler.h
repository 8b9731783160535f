#ifndef TENUTO_TESTS_CUDA_DOUBLES_HOST_COMPILER_H
#define TENUTO_TESTS_CUDA_DOUBLES_HOST_COMPILER_H

#include <string>

namespace doubles {

struct Compilation {
  std::string library;  // empty after a failure
  std::string log;
};

// Compiles CUDA source with one kernel to a shared library that the driver's double can run.
Compilation compile_for_host(std::string source, const std::string &name, int architecture);

}  // namespace doubles

#endif
