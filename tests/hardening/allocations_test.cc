// Fails each allocation of some whole tasks in turn. The suites of each part check that a failure changes nothing.
#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <memory>

#include "tests/graph/compiled.h"
#include "tests/hardening/heap.h"
#include "tests/support/allocations.h"
#include "tests/support/tiny_model.h"

namespace {

struct Failure {};

// Ends the task at its first error.
template <typename Result>
Result must(Result result) {
  if (tensor_last_status() != TENSOR_OK) throw Failure();
  return result;
}

template <typename Object>
auto held(Object *object, tensor_status (*release)(Object *)) {
  return must(std::unique_ptr<Object, decltype(release)>(object, release));
}

tensor_t *noise(const Shape &shape) { return must(tensor_randn(LIST(shape), TENSOR_F32, TENSOR_CPU)); }

tensor_t *weights(const Shape &shape) {
  tensor_t *made = noise(shape);
  must(tensor_set_requires_grad(made, true));
  return made;
}

using Task = std::function<tensor_t *()>;

// The sum of the task's result, or NaN.
double outcome_of(const Task &task) {
  tensor_clear_error();
  tensor_manual_seed(1);
  Scope scope;
  try {
    double total = 0;
    must(0);
    must(tensor_read_as(tensor_sum_all(task()), TENSOR_F64, &total, sizeof total));
    return total;
  } catch (Failure) {
    return NAN;
  }
}

int next_descriptor() {
  int descriptor = open("/", O_RDONLY);
  return close(descriptor), descriptor;
}

enum Shortage {
  OF_THE_LIBRARY,  // one of its own allocations fails
  OF_THE_SYSTEM,   // one request fails, which may be json-c's or zlib's. The library's allocator asks again.
  LASTING,         // and so do all that follow
};

// Returns false once the task makes too few allocations to meet the shortage.
bool try_with(Shortage shortage, int64_t granted, const Task &task, double expected) {
  bool has_met = false;
  std::function<void()> attempt = [&] {
    if (shortage == OF_THE_LIBRARY) tn_memory_fail_after(granted);
    if (shortage != OF_THE_LIBRARY) refuse_requests(granted, shortage == LASTING ? INT64_MAX : 1);
    double outcome = outcome_of(task);
    has_met = shortage == OF_THE_LIBRARY ? !tn_memory_fail_after(-1) : refuse_requests(0, 0);
    if (has_met && (shortage == OF_THE_LIBRARY || tensor_last_status() != TENSOR_OK)) {
      EXPECT_TRUE(std::isnan(outcome) && failed_with(TENSOR_ERROR_MEMORY, "out of memory"))
          << "shortage " << shortage << " at " << granted << ": " << tensor_last_error();
      outcome = outcome_of(task);
    }
    EXPECT_EQ(outcome, expected) << "shortage " << shortage << " at " << granted << ": " << tensor_last_error();
  };
  EXPECT_EQ(blocks_leaked_by([](void *work) { (*static_cast<std::function<void()> *>(work))(); }, &attempt), 0)
      << "shortage " << shortage << " at " << granted;
  return has_met;
}

void fail_each_allocation_of(const Task &task) {
  double expected = outcome_of(task);
  ASSERT_FALSE(std::isnan(expected)) << tensor_last_error();
  int descriptor = next_descriptor();
  for (Shortage shortage : {OF_THE_LIBRARY, OF_THE_SYSTEM, LASTING}) {
    int64_t granted = 0;
    while (try_with(shortage, granted, task, expected)) granted++;
    EXPECT_GT(granted, 5);
  }
  EXPECT_EQ(next_descriptor(), descriptor);
}

class Allocations : public TensorTest {
 protected:
  Allocations() { std::filesystem::create_directories(folder); }
  ~Allocations() override { std::filesystem::remove_all(folder); }

  const std::string folder = testing::TempDir() + "tenuto-allocations-" + std::to_string(getpid()) + "/";
};

TEST_F(Allocations, ALeakIsCounted) {
  tensor_t *kept = nullptr;
  EXPECT_EQ(blocks_leaked_by([](void *place) { *static_cast<tensor_t **>(place) = number(1); }, &kept), 1);
  EXPECT_OK(tensor_release(kept));
}

TEST_F(Allocations, OfViews) {
  fail_each_allocation_of([] {
    tensor_t *x = tensor_transpose(tensor_view(noise({48, 32}), DIMS(4, 12, 32)), 0, 1), *pieces[4];
    must(tensor_set_name(x, "x"));
    must(tensor_copy_into(tensor_select(x, 0, 1), tensor_flip(tensor_select(x, 0, 2), DIMS(1))));
    must(tensor_unstack(x, 1, pieces, 4));
    must(tensor_format(tensor_diagonal(pieces[0], 1, 0, 1), nullptr, 0));
    tensor_t *blocks = tensor_astype(tensor_concat(pieces, 4, 0), TENSOR_Q8_0);
    tensor_t *rows =
        must(tensor_take(tensor_slice(blocks, 0, 1, 40, 2), tensor_randperm(5, TENSOR_I64, TENSOR_CPU), 0));
    return tensor_reshape(tensor_broadcast_to(rows, DIMS(2, 5, 32)), DIMS(-1));
  });
}

TEST_F(Allocations, OfAProfiledCheckpoint) {
  fail_each_allocation_of([] {
    auto profile = held(tensor_profile_start(), tensor_profile_release);
    Tape tape;
    must(0);
    tensor_t *inputs[] = {weights({4, 4}), noise({4})}, *loss = nullptr;
    auto body = [](void *, const tensor_t *const *x, int32_t, tensor_t **outputs, int32_t) {
      *outputs = tensor_sum_all(tensor_sin(tensor_dropout(tensor_multiply(x[0], tensor_exp(x[1])), 0.5, true)));
      return !*outputs || tensor_fill(const_cast<tensor_t *>(x[1]), 1) ? -1 : 1;
    };
    must(tape_checkpoint(body, nullptr, nullptr, 0, inputs, 2, &loss, 1));
    must(tape_backward(tape, loss));
    must(tensor_profile_stop(profile.get()));
    return tensor_grad(inputs[0]);
  });
}

TEST_F(Allocations, OfContractions) {
  fail_each_allocation_of([] {
    tensor_t *a = noise({40, 50}), *b = must(tensor_astype(noise({50, 3, 40}), TENSOR_F16)), *small = noise({3, 3});
    tensor_t *c = must(tensor_einsum("ij,jbk,kl,bb->il", Tensors{a, b, a, small}.data(), 4));
    must(tensor_indexed_contract(a, "ij", c, "ij", c, "ij", tensor_none(), number(2)));
    tensor_t *trace = must(tensor_einsum("ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl,lm,ma", Tensors(13, small).data(), 13));
    tensor_t *blocks = must(tensor_astype(noise({4, 32}), TENSOR_Q4_0));
    return tensor_add(tensor_linear(tensor_slice(c, 1, 0, 32, 1), blocks, tensor_none()), trace);
  });
}

TEST_F(Allocations, OfFourierTransformsAndTheirPlans) {
  fail_each_allocation_of([] {
    tensor_t *half = must(tensor_fft_rfft2(noise({67, 262}), nullptr, 0, nullptr, TENSOR_ALL_AXES, nullptr));
    tensor_t *line = must(tensor_select(tensor_fft_irfft2(half, nullptr, 0, nullptr, TENSOR_ALL_AXES, nullptr), 0, 0));
    return tensor_abs(tensor_fft_rfft(line, 2018, 0, nullptr));
  });
}

TEST_F(Allocations, ShowThatOnlyTheLatestPlansAreKept) {
  auto transforms = [](int64_t n, int64_t granted) {
    Scope scope;
    tensor_t *x = tensor_ones(&n, 1, TENSOR_C64, TENSOR_CPU);
    tn_memory_fail_after(granted);
    bool has_succeeded = tensor_fft_fft(x, TENSOR_NO_BOUND, 0, nullptr);
    return tn_memory_fail_after(-1), has_succeeded;
  };
  int64_t with_a_plan = 0;
  ASSERT_TRUE(transforms(1000, -1));
  while (!transforms(1000, with_a_plan)) with_a_plan++;
  for (int others : {63, 64}) {
    for (int n = 1; n <= others; n++) ASSERT_TRUE(transforms(n, -1));
    EXPECT_EQ(transforms(1000, with_a_plan), others == 63);
  }
  tensor_clear_error();
}

TEST_F(Allocations, OfLinearAlgebra) {
  for (int64_t n : {3, 17}) {
    fail_each_allocation_of([=] {
      Tape tape;
      tensor_t *x = weights({2 * n, n}), *u, *s, *vh, *discarded, *values, *vectors;
      must(tensor_linalg_svd_split(x, "ij", "ik", "kj", n, 1e-9, "right", &u, &s, &vh, &discarded));
      must(tensor_linalg_eigh(tensor_linalg_solve(vh, tensor_square(vh)), &values, &vectors));
      must(tape_backward(tape, must(tensor_linalg_det(vectors))));
      return tensor_add(tensor_sum_all(tensor_grad(x)), tensor_linalg_norm(values, "2", DIMS(0), false));
    });
  }
}

TEST_F(Allocations, OfBackwardPasses) {
  fail_each_allocation_of([] {
    Tape tape;
    tensor_t *x = weights({2, 2, 4, 4}), *filters = weights({2, 2, 3, 3}), *none = tensor_none(), *slope = nullptr;
    tensor_t *y = tensor_group_norm(tensor_conv2d(x, filters, none, DIMS(1), DIMS(1), DIMS(1), 1), 1, none, none, 1e-5);
    must(tensor_tanh_into(tensor_select(y, 0, 0), tensor_select(y, 0, 1)));
    tensor_t *loss = must(tensor_mean_all(tensor_square(tensor_softmax(y, -1))));
    must(tape_grad(tape, &loss, nullptr, 1, &x, 1, TAPE_RECORD, &slope));
    must(tape_backward(tape, tensor_add(loss, tensor_sum_all(tensor_square(slope)))));
    return tensor_abs(tensor_grad(filters));
  });
}

TEST_F(Allocations, OfAConvolutionLayerInAGraph) {
  fail_each_allocation_of([] {
    tensor_t *w = must(tensor_detach(weights({16, 16, 3, 3}))), *x = must(tensor_detach(weights({1, 16, 8, 8})));
    Compiled layer([&](const Tensors &inputs) -> Tensors {
      tensor_t *sums = tensor_conv2d(inputs[0], w, tensor_none(), DIMS(1), DIMS(1), DIMS(1), 1);
      return {tensor_relu(tensor_add(sums, inputs[0]))};
    });
    return layer({x})[0];
  });
}

TEST_F(Allocations, OfGraphsAndTheStepsInThem) {
  fail_each_allocation_of([] {
    Tape tape;
    tensor_t *w = weights({3, 3}), *x = weights({2, 3});
    auto optimizer = held(tensor_optimizer_create("adam"), tensor_optimizer_release);
    must(tensor_optimizer_add_group(optimizer.get(), &w, 1));
    Compiled loss_of([&](const Tensors &inputs) -> Tensors {
      return {tensor_sum_all(tensor_tanh(tensor_add(tensor_matmul(inputs[0], w), number(1))))};
    });
    must(tape_backward(tape, loss_of({x})[0]));
    Compiled step([&](const Tensors &inputs) -> Tensors {
      tensor_t *loss = loss_of(inputs)[0];
      return {tape_backward(tape, loss) || tensor_optimizer_step(optimizer.get()) ? nullptr : tensor_detach(loss)};
    });
    tensor_t *rows = must(tensor_detach(x));
    must(step({rows}));
    return step({rows})[0];
  });
}

TEST_F(Allocations, OfSavingAndLoading) {
  for (std::string name : {"a.safetensors", "a.json", "a.gguf", "a.npy", "a.npz"}) {
    SCOPED_TRACE(name);
    std::string path = folder + name;
    bool has_metadata = name.find(".np") == std::string::npos;
    fail_each_allocation_of([&] {
      auto file = held(tensor_file_new(), tensor_file_release);
      tensor_t *x = tensor_transpose(noise({2, 3, 4}), 0, 1);
      must(tensor_file_add(file.get(), "x", x));
      if (name != "a.npy") must(tensor_file_add(file.get(), "a \"name\" that outgrows the parser's first buffer", x));
      if (has_metadata) must(tensor_file_set_text(file.get(), tensor_file_add_key(file.get(), "k"), "v", 1));
      must(tensor_file_save(file.get(), path.c_str(), nullptr, 0, name == "a.json", name == "a.npz"));
      return x;
    });
    fail_each_allocation_of([&] {
      auto file = held(tensor_file_load(path.c_str(), TENSOR_CPU, 0), tensor_file_release);
      const char *last = must(tensor_file_name(file.get(), must(tensor_file_count(file.get())) - 1));
      int64_t text_bytes = std::strlen(last) + must(tensor_file_key_count(file.get()));
      return tensor_add(tensor_file_tensor(file.get(), last), number(text_bytes));
    });
  }
  for (const auto &entry : std::filesystem::directory_iterator(folder))
    EXPECT_EQ(entry.path().filename().c_str()[0], 'a');
}

TEST_F(Allocations, OfTokenizers) {
  write_tiny_model(folder.c_str());
  std::string long_text = "caf\u00e9 " + std::string(300, 'c');
  const char *texts[] = {"The cats [SEP]", long_text.c_str()};
  fail_each_allocation_of([&] {
    auto tokenizer = held(tensor_tokenizer_load(folder.c_str()), tensor_tokenizer_release);
    tensor_t *ids = nullptr;
    must(tensor_tokenizer_encode_batch(tokenizer.get(), texts, nullptr, 2, 0, 0, &ids, nullptr));
    return tensor_add(
        ids, number(must(tensor_tokenizer_decode(tokenizer.get(), tensor_select(ids, 0, 0), true, nullptr, 0))));
  });
}

TEST_F(Allocations, OfEmbedders) {
  write_tiny_model(folder.c_str());
  const char *texts[] = {"the cats", "a"};
  fail_each_allocation_of([&] {
    auto embedder = held(tensor_embedder_load(folder.c_str(), TENSOR_CPU, TENSOR_Q8_0), tensor_embedder_release);
    return tensor_embedder_embed(embedder.get(), texts, nullptr, 2);
  });
}

TEST_F(Allocations, OfOnnxModels) {
  std::string path = folder + "tiny.onnx";
  write_tiny_onnx(path.c_str());
  fail_each_allocation_of([&] {
    auto model = held(tensor_model_load(path.c_str(), "", TENSOR_CPU, TENSOR_BF16), tensor_model_release);
    auto module = held(tensor_model_module(model.get()), tensor_module_release);
    auto tape = held(tape_open(), tape_close);
    const tensor_t *x = noise({3, 2});
    tensor_t *outputs[2];
    for (int run = 0; run < 2; run++) {
      must(tensor_model_call(model.get(), &x, 1, outputs, 2));
      must(tape_backward(tape.get(), tensor_sum_all(outputs[0])));
    }
    return tensor_add(tensor_grad(tensor_module_tensor(module.get(), "w")), outputs[1]);
  });
  auto model = held(tensor_model_load(path.c_str(), "", TENSOR_CPU, TENSOR_BF16), tensor_model_release);
  fail_each_allocation_of([&] { return must(tensor_model_save(model.get(), path.c_str(), false)), noise({}); });
}

TEST_F(Allocations, OfLanguageModels) {
  write_tiny_language_model(folder.c_str());
  auto load = [](const std::string &source) {
    return held(tensor_language_model_load(source.c_str(), TENSOR_CPU, TENSOR_DEFAULT_DTYPE, TENSOR_F32, 0),
                tensor_language_model_release);
  };
  const std::string path = folder + "model.gguf", text(33, 's');
  const char *messages[] = {"user", text.c_str()};
  fail_each_allocation_of([&] {
    must(tensor_language_model_save(load(folder).get(), path.c_str(), "Q8_0"));
    return tensor_scalar_f64(1);
  });
  fail_each_allocation_of([&] {
    auto generation = held(tensor_generation_new(load(path).get()), tensor_generation_release);
    must(tensor_generation_set(generation.get(), "max_tokens", 1));
    must(tensor_generation_set(generation.get(), "repetition_penalty", 2));
    must(tensor_generation_stop_at(generation.get(), "</s>", 4));
    must(tensor_generation_add_chat(generation.get(), messages, nullptr, 2, 0));
    must(tensor_generation_run(generation.get()));
    return tensor_generation_ids(generation.get(), 0);
  });
}

TEST_F(Allocations, OfCheckpoints) {
  std::string path = folder + "checkpoint";
  const char *name = "w";
  for (bool loads : {false, true}) {
    fail_each_allocation_of([&] {
      tensor_t *w = weights({2, 2});
      auto owner = held(tensor_optimizer_create("adam"), tensor_optimizer_release);
      tensor_optimizer_t *optimizer = owner.get();
      int64_t counter = 7;
      must(tensor_optimizer_add_group(optimizer, &w, 1));
      must(tensor_schedule_cosine(optimizer, 5, 0));
      if (loads) must(tensor_checkpoint_load(path.c_str(), &name, &w, 1, &optimizer, 1, &name, &counter, 1));
      must(tensor_set_grad(w, noise({2, 2})));
      must(tensor_optimizer_step(optimizer));
      if (!loads) must(tensor_checkpoint_save(path.c_str(), &name, &w, 1, &optimizer, 1, &name, &counter, 1));
      return w;
    });
  }
}

}  // namespace
