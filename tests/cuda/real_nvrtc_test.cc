// The real NVRTC, on the sources that the doubles leave in a cache.
#include <nvrtc.h>

#include <set>
#include <sstream>

#include "tests/cuda/cache_folder.h"
#include "tests/cuda/image_layers.h"

namespace {

std::set<std::string> compiled_kernels;

// The words that begin with "tenuto_" and come before `follower`.
std::set<std::string> kernels_named_in(const std::string &text, char follower) {
  std::set<std::string> names;
  for (size_t at = text.find("tenuto_"); at != std::string::npos; at = text.find("tenuto_", at + 1)) {
    size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_", at);
    if (end != std::string::npos && text[end] == follower) names.insert(text.substr(at, end - at));
  }
  return names;
}

class RealNvrtc : public WithCacheFolder {
 protected:
  // When all these tests have run, they have reached every kernel whose source the plug-in holds.
  static void TearDownTestSuite() {
    const testing::TestSuite *suite = testing::UnitTest::GetInstance()->current_test_suite();
    if (suite->test_to_run_count() + suite->disabled_test_count() < suite->total_test_count()) return;
    std::stringstream plugin;
    plugin << std::ifstream("backends/cuda/libtenuto_cuda.so").rdbuf();
    const std::set<std::string> all = kernels_named_in(plugin.str(), '(');
    EXPECT_FALSE(all.empty());
    for (const std::string &name : all) EXPECT_TRUE(compiled_kernels.count(name)) << "no test compiles " << name;
  }
};

#define REAL(name) FUNCTION_IN(std::getenv("REAL_NVRTC"), name)

testing::AssertionResult makes_a_cubin(const std::string &source, const std::string &architecture) {
  nvrtcProgram program = nullptr;
  std::string target = "--gpu-architecture=" + architecture;
  std::vector<const char *> options = {target.c_str(), "--std=c++17", "--fmad=false"};
  // Its own cache calls private functions of the driver, which the double does not have.
  if (CUDA_VERSION >= 12090) options.push_back("--no-cache");
  size_t cubin_bytes = 0, log_bytes = 0;
  REAL(nvrtcCreateProgram)(&program, source.c_str(), "tenuto.cu", 0, nullptr, nullptr);
  if (REAL(nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data()) == NVRTC_SUCCESS)
    REAL(nvrtcGetCUBINSize)(program, &cubin_bytes);
  std::string cubin(cubin_bytes, ' ');
  if (cubin_bytes) REAL(nvrtcGetCUBIN)(program, cubin.data());
  compiled_kernels.merge(kernels_named_in(cubin, '\0'));
  REAL(nvrtcGetProgramLogSize)(program, &log_bytes);
  std::string log(log_bytes, ' ');
  REAL(nvrtcGetProgramLog)(program, log.data());
  REAL(nvrtcDestroyProgram)(&program);
  return cubin_bytes ? testing::AssertionSuccess() : testing::AssertionFailure() << architecture << ": " << log;
}

// Returns the sources, each of which begins a file of the cache.
std::string compile_all_in(const fs::path &folder) {
  std::string all;
  for (const fs::path &path : fs::directory_iterator(folder)) {
    std::string source;
    std::getline(std::ifstream(path), source, '\0');
    for (const char *architecture : {"sm_75", "sm_90"}) EXPECT_TRUE(makes_a_cubin(source, architecture)) << path;
    all += source;
  }
  return all;
}

void run_each_family(tensor_dtype_t dtype) {
  tensor_t *x = tensor_to_device(make(sample({70, 70}, dtype, 1), dtype), tensor_cuda(1));
  tensor_t *turned = tensor_transpose(x, 0, 1), *column = tensor_slice(x, 1, 0, 1, 1);
  for (tensor_t *result : {tensor_multiply(x, x), tensor_add(x, turned), tensor_pow(x, column), tensor_tanh(column),
                           tensor_sum_all(x), tensor_mean(x, DIMS(0), false), tensor_matmul(x, turned)}) {
    EXPECT_NE(result, nullptr) << tensor_last_error();
  }
}

TEST_F(RealNvrtc, CompilesThePrimitives) {
  for (tensor_dtype_t dtype : {TENSOR_I16, TENSOR_BF16, TENSOR_C128}) run_each_family(dtype);
  tensor_t *x = tensor_randn(DIMS(40000), TENSOR_F32, tensor_cuda(1)),
           *y = tensor_rand(DIMS(4), TENSOR_F64, tensor_cuda(1));
  EXPECT_TRUE(tensor_argmax_all(x) && tensor_min_all(y) && tensor_prod_all(y) && tensor_argsort(x, 0, false) &&
              tensor_sort(y, 0, true) && tensor_searchsorted(y, y, "left", tensor_none()) &&
              tensor_cumulative_prod(y, 0, false, TENSOR_C64));
  tensor_t *at = tensor_randint(DIMS(1, 4), 0, 4, TENSOR_I64, tensor_cuda(1));
  EXPECT_NE(tensor_take_at(y, at), nullptr) << tensor_last_error();
  for (auto [dtype, accumulates] :
       {std::pair{TENSOR_C128, false}, {TENSOR_I8, true}, {TENSOR_F64, true}, {TENSOR_BOOL, true}}) {
    tensor_t *table = tensor_to_device(vector({0, 0, 1, 1}, dtype), tensor_cuda(1));
    EXPECT_NE(tensor_put_at(table, at, table, accumulates), nullptr) << tensor_last_error();
  }
  tensor_t *row = tensor_slice(x, 0, 0, 256, 1), *blocks = tensor_astype(row, TENSOR_Q5_K);
  EXPECT_TRUE(tensor_matmul(row, blocks) && tensor_copy(blocks)) << tensor_last_error();
  for (tensor_dtype_t dtype : {TENSOR_BF16, TENSOR_F64}) {
    tensor_t *parameter = leaf(tensor_ones(DIMS(4), dtype, tensor_cuda(1)));
    tensor_optimizer_t *optimizer = tensor_optimizer_create(dtype == TENSOR_F64 ? "rmsprop" : "adamw");
    EXPECT_EQ(tensor_optimizer_add_group(optimizer, &parameter, 1), 0);
    EXPECT_OK(tensor_set_grad(parameter, tensor_exp(parameter)));
    EXPECT_NE(tensor_clip_grad_norm(&parameter, 1, 1, dtype == TENSOR_F64 ? 3 : 2), nullptr);
    EXPECT_OK(tensor_clip_grad_value(&parameter, 1, 1));
    EXPECT_OK(tensor_optimizer_step(optimizer));
    tensor_optimizer_release(optimizer);
  }
  ASSERT_OK(tensor_graph_begin());
  const tensor_t *fused[] = {tensor_sum_all(tensor_add(tensor_multiply(y, tensor_flip(y, DIMS(0))), number(1))),
                             tensor_max_all(tensor_ones_like(y, TENSOR_F32, TENSOR_SAME_DEVICE))};
  tensor_graph_t *graph = tensor_graph_end(fused, 2);
  tensor_t *outputs[2];
  EXPECT_EQ(tensor_graph_run(graph, nullptr, 0, outputs, 2, 0), 2) << tensor_last_error();
  EXPECT_OK(tensor_graph_release(graph));
  // Only now, or the plug-in would have taken it for the double.
  ASSERT_NE(dlopen(std::getenv("REAL_NVRTC"), RTLD_NOW), nullptr) << dlerror();
  std::string sources = compile_all_in(folder);
  for (const char *mark : {"\n#define TILED",
                           "WIDTH = 8",
                           "REPEATED)",
                           "\n#define SUM",
                           "\n#define PROD",
                           "\n#define MIN",
                           "\n#define ARGMAX",
                           "\n#define FROM_PARTIALS",
                           "values tn_random_f32",
                           "values tn_random_u64",
                           "\n#define from_a",
                           "scan_tile",
                           "\n#define NARROW",
                           "\n#define MERGES",
                           "key_of tn_key_f64",
                           "is_right",
                           "\n#define HAS_MASTER 1",
                           "tenuto_coefficients",
                           "\n#define HAS_UNIT 1",
                           "\n#define SCALES",
                           "unpack(blocks",
                           "unpack((const Block",
                           "OPERANDS = 3, KEPT_DEPTH",
                           "\n#define GATHER",
                           "\n#define WRITE",
                           "\n#define ADD\n",
                           "\n#define ADD_TRUTHS"}) {
    EXPECT_NE(sources.find(mark), std::string::npos) << "no kernel has " << mark;
  }
}

TEST_F(RealNvrtc, CompilesPackedKernelsAndStages) {
  tensor_t *x = tensor_ones(DIMS(9, 1024), TENSOR_F16, tensor_cuda(1)), *y = nullptr;
  EXPECT_TRUE(tensor_gelu(x, "none") && tensor_std(x, DIMS(0), false, 1) &&
              tensor_mean(tensor_slice(x, 1, 1, 1024, 1), DIMS(1), false) &&
              tensor_cumulative_sum(x, 1, false, TENSOR_DEFAULT_DTYPE))
      << tensor_last_error();
  ASSERT_OK(tensor_graph_begin());
  y = tensor_divide(x, tensor_max(tensor_exp(x), DIMS(1), true));
  tensor_graph_t *graph = tensor_graph_end(&y, 1);
  EXPECT_EQ(tensor_graph_run(graph, nullptr, 0, &y, 1, 0), 1) << tensor_last_error();
  EXPECT_OK(tensor_graph_release(graph));
  ASSERT_NE(dlopen(std::getenv("REAL_NVRTC"), RTLD_NOW), nullptr) << dlerror();
  std::string sources = compile_all_in(folder);
  for (const char *mark : {"= tn_quick_gelu_erf(", "\n#define DEVIATION", "IS_ACROSS = 1", "HAS_EDGES = 1",
                           "tenuto_scan_packs", "tenuto_stages"}) {
    EXPECT_NE(sources.find(mark), std::string::npos) << "no kernel has " << mark;
  }
}

void run_row_kernels(int64_t columns, tensor_dtype_t dtype) {
  Tape tape;
  tensor_t *x = leaf(tensor_ones(DIMS(5, columns), dtype, tensor_cuda(1))), *none = tensor_none();
  tensor_t *weight = leaf(tensor_ones(DIMS(columns), dtype, tensor_cuda(1)));
  x = tensor_layer_norm(tensor_softmax(tensor_dropout(x, 0.5, true), 1), DIMS(columns), weight, weight, 1e-5);
  x = tensor_rotary_embedding(x, none, 1e4, 16, "halves", none);
  tensor_t *classes = tensor_zeros(DIMS(5), TENSOR_I64, tensor_cuda(1));
  EXPECT_OK(tape_backward(tape, tensor_cross_entropy(x, classes, tensor_detach(weight), -100, "mean", 0.1)));
}

TEST_F(RealNvrtc, CompilesRowKernels) {
  run_row_kernels(1024, TENSOR_F16);
  run_row_kernels(8195, TENSOR_F64);
  EXPECT_NE(tensor_log_softmax(tensor_ones(DIMS(130, 40), TENSOR_BF16, tensor_cuda(1)), 0), nullptr);
  ASSERT_NE(dlopen(std::getenv("REAL_NVRTC"), RTLD_NOW), nullptr) << dlerror();
  std::string sources = compile_all_in(folder);
  for (const char *mark : {"tenuto_softmax", "tenuto_norm", "tenuto_column_sums", "tenuto_total_loss",
                           "tenuto_rope_table", "tenuto_dropout", "IS_WIDE = 1", "IS_RAGGED = 1", "IS_ACROSS = 1"}) {
    EXPECT_NE(sources.find(mark), std::string::npos) << "no kernel has " << mark;
  }
}

TEST_F(RealNvrtc, CompilesSortingAndSelecting) {
  tensor_t *many = tensor_ones(DIMS(1 << 19), TENSOR_U16, tensor_cuda(1)), *line = tensor_slice(many, 0, 0, 70000, 1);
  const tensor_t *mask = tensor_astype(line, TENSOR_BOOL);
  tensor_t *table = tensor_ones(DIMS(20, 8), TENSOR_F16, tensor_cuda(1));
  EXPECT_TRUE(tensor_argtopk(many, 3, 0, true) && tensor_argsort(mask, 0, false) && tensor_argwhere(mask) &&
              tensor_index_take(line, Shape{TENSOR_INDEX_ARRAY, 0, 0, 0}.data(), 1, &mask, 1) &&
              tensor_put_at(table, tensor_ones(DIMS(1, 20, 1), TENSOR_I64, tensor_cuda(1)), table, true))
      << tensor_last_error();
  ASSERT_NE(dlopen(std::getenv("REAL_NVRTC"), RTLD_NOW), nullptr) << dlerror();
  std::string sources = compile_all_in(folder);
  for (const char *name :
       {"COUNTS", "SCANS", "MOVES", "LEADERS", "MEMBERS", "LOCATES", "TAKES", "KEYS", "SUMS", "JOINS"})
    EXPECT_NE(sources.find(std::string("\n#define ") + name), std::string::npos) << name;
}

void attend(tensor_dtype_t dtype, int64_t queries, int64_t keys, double dropout) {
  Tape tape;
  tensor_t *query = leaf(tensor_ones(DIMS(queries, 32), dtype, tensor_cuda(1)));
  tensor_t *key = leaf(tensor_ones(DIMS(keys, 32), dtype, tensor_cuda(1)));
  tensor_t *mask = tensor_ones(DIMS(keys), TENSOR_BOOL, tensor_cuda(1));
  tensor_t *result =
      tensor_scaled_dot_product_attention(query, key, key, mask, dropout, false, tensor_none(), false, "upper_left");
  ASSERT_NE(result, nullptr) << tensor_last_error();
  if (queries > 1) {
    EXPECT_OK(tape_backward_with(tape, result, tensor_detach(query), 0));
  }
}

TEST_F(RealNvrtc, CompilesAttention) {
  attend(TENSOR_F32, 9, 9, 0.5);
  attend(TENSOR_F16, 1, 9, 0);
  attend(TENSOR_BF16, 256, 512, 0.5);
  ASSERT_NE(dlopen(std::getenv("REAL_NVRTC"), RTLD_NOW), nullptr) << dlerror();
  std::string sources = compile_all_in(folder);
  for (const char *mark : {"#define FORWARD\n", "#define QUERY_GRADIENTS", "#define KEY_GRADIENTS", "tenuto_decoding",
                           "#define FORWARD_REPAIR", "#define GRADIENTS_REPAIR", "tenuto_attention_dropout"}) {
    EXPECT_NE(sources.find(mark), std::string::npos) << "no kernel has " << mark;
  }
}

TEST_F(RealNvrtc, CompilesImageKernels) {
  for (const images::Layer &layer : images::own_layers())
    EXPECT_FALSE(images::results_of(layer, tensor_cuda(1), layer.dtype).empty()) << tensor_last_error();
  ASSERT_NE(dlopen(std::getenv("REAL_NVRTC"), RTLD_NOW), nullptr) << dlerror();
  std::string sources = compile_all_in(folder);
  for (const char *mark : {"\n#define FINISH", "\n#define WEIGHT_TOTAL", "IS_SMALL = 0", "IS_SMALL = 1", "LANES = 16"})
    EXPECT_NE(sources.find(mark), std::string::npos) << "no kernel has " << mark;
}

TEST_F(RealNvrtc, CompilesWhatServesTheLibrariesAndOtherGpus) {
  tensor_t *x = tensor_ones(DIMS(40, 3, 3), TENSOR_F32, tensor_cuda(1)), *line = tensor_flatten(x, 0, -1), *parts[2];
  EXPECT_OK(tensor_linalg_qr(x, "reduced", &parts[0], &parts[1]));
  EXPECT_NE(tensor_fft_convolve(line, tensor_slice(line, 0, 0, 3, 1), "full", "direct"), nullptr)
      << tensor_last_error();
  tensor_t *taken = tensor_take(line, tensor_zeros(DIMS(1), TENSOR_I64, tensor_cuda(1)), 0);
  EXPECT_NE(tensor_to_device(taken, tensor_cuda(0)), nullptr) << tensor_last_error();
  tensor_t *rows = tensor_ones(DIMS(20, 256), TENSOR_F32, tensor_cuda(1));
  EXPECT_NE(tensor_linear(rows, tensor_astype(rows, TENSOR_Q4_0), tensor_none()), nullptr) << tensor_last_error();
  ASSERT_NE(dlopen(std::getenv("REAL_NVRTC"), RTLD_NOW), nullptr) << dlerror();
  EXPECT_FALSE(compile_all_in(folder).empty());
}

// A kernel has only the scalar functions that it uses, so this one is given them all.
TEST_F(RealNvrtc, CompilesEveryScalarFunction) {
  ASSERT_NE(dlopen(std::getenv("REAL_NVRTC"), RTLD_NOW), nullptr) << dlerror();
  std::string source;
  ASSERT_TRUE(std::getline(std::ifstream("backends/cuda/scalar_functions.cu"), source, '\0'));
  source += "__global__ void kernel(tn_c128 *z) { *z = tn_acosh_c128(tn_square_c128(*z)); }";
  EXPECT_TRUE(makes_a_cubin(source, "sm_80"));
}

// The long form, for the cache that a run of the whole suite leaves.
TEST_F(RealNvrtc, DISABLED_CompilesEveryKernelInAFolder) {
  const char *folder = std::getenv("KERNEL_FOLDER");
  ASSERT_NE(folder, nullptr);
  EXPECT_FALSE(compile_all_in(folder).empty());
}

}  // namespace
