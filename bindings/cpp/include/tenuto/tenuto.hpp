// Tenuto for C++17: tensors and their operations, the tape, modules, files, pretrained models, index operations, and
// layouts over your own memory. It is all inline, over the C ABI. A call that fails throws tenuto::Error, and changes
// nothing.
#ifndef TENUTO_TENUTO_HPP
#define TENUTO_TENUTO_HPP

#include <tenuto/file.hpp>
#include <tenuto/indexed.hpp>
#include <tenuto/language.hpp>
#include <tenuto/layout_arithmetic.hpp>
#include <tenuto/models.hpp>
#include <tenuto/mpi.hpp>
#include <tenuto/nn.hpp>
#include <tenuto/onnx.hpp>
#include <tenuto/operations.hpp>
#include <tenuto/profile.hpp>
#include <tenuto/random.hpp>
#include <tenuto/recomputation.hpp>
#include <tenuto/tape.hpp>

#endif
