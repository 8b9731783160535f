// What only C can do with models, and what needs the device or a sanitizer. Python's tests have the formats.
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <thread>

#include "tests/support/tensors.h"
#include "tests/support/tiny_model.h"

namespace {

class Models : public TensorTest {
 protected:
  Models() { write_tiny_model(folder.c_str()); }
  ~Models() override { std::filesystem::remove_all(folder); }

  auto load_tokenizer() const {
    return std::shared_ptr<tensor_tokenizer_t>(tensor_tokenizer_load(folder.c_str()), tensor_tokenizer_release);
  }

  auto load_embedder(tensor_device_t where, tensor_dtype_t weights = TENSOR_DEFAULT_DTYPE) const {
    return std::shared_ptr<tensor_embedder_t>(tensor_embedder_load(folder.c_str(), where, weights),
                                              tensor_embedder_release);
  }

  const std::string folder = testing::TempDir() + "tenuto-model-" + std::to_string(getpid());
  const char *const texts[3] = {"the cats", "", "a b c the cat"};
};

TEST_F(Models, TextIsCountedOrEndsWithANulAndHasToBeUtf8) {
  auto tokenizer = load_tokenizer();
  EXPECT_TRUE(holds_values(tensor_tokenizer_encode(tokenizer.get(), "cats", 3, 0, 0), {2, 5, 3}));
  EXPECT_TRUE(holds_values(tensor_tokenizer_encode(tokenizer.get(), nullptr, 0, 0, 0), {2, 3}));
  tensor_t *ids = nullptr, *mask = nullptr;
  ASSERT_OK(tensor_tokenizer_encode_batch(tokenizer.get(), texts, nullptr, 2, 0, TENSOR_ENCODE_BARE, &ids, nullptr));
  EXPECT_TRUE(holds_values(ids, {4, 5, 6, 0, 0, 0}));
  const char *faulty[] = {"a", "caf\xe9", nullptr};
  EXPECT_TRUE(fails(tensor_tokenizer_encode_batch(tokenizer.get(), faulty, nullptr, 2, 0, 0, &ids, &mask),
                    TENSOR_ERROR_ARGUMENT, "encode_batch: text 1: the text is not UTF-8"));
  EXPECT_TRUE(!ids && !mask);
  EXPECT_TRUE(fails(tensor_embedder_embed(load_embedder(TENSOR_CPU).get(), faulty, nullptr, 3), TENSOR_ERROR_ARGUMENT,
                    "embed: text 2: the text cannot be NULL"));
  EXPECT_TRUE(fails(tensor_tokenizer_encode(tokenizer.get(), "a", 1, 0, 8), TENSOR_ERROR_ARGUMENT, "flags 8"));
}

TEST_F(Models, DecodingWritesWhatFits) {
  char text[6];
  EXPECT_EQ(tensor_tokenizer_decode(load_tokenizer().get(), vector({2, 4, 5, 6}, TENSOR_I32), true, text, sizeof text),
            8);
  EXPECT_STREQ(text, "the c");
}

TEST_F(Models, TheDeviceEmbedsAsTheCpuDoes) {
  Array expected = read(tensor_embedder_embed(load_embedder(TENSOR_CPU).get(), texts, nullptr, 3));
  for (auto [weights, tolerance] : {std::pair{TENSOR_F32, 1e-5}, {TENSOR_Q8_0, 1e-2}}) {
    tensor_t *vectors = tensor_embedder_embed(load_embedder(device(), weights).get(), texts, nullptr, 3);
    EXPECT_TRUE(holds(vectors, expected, tolerance));
    EXPECT_EQ(tensor_device(vectors), device());
  }
}

TEST_F(Models, ThreadsShareOneEmbedder) {
  auto embedder = load_embedder(TENSOR_CPU);
  Array expected = read(tensor_embedder_embed(embedder.get(), texts, nullptr, 3));
  std::thread threads[4];
  for (std::thread &thread : threads) {
    thread = std::thread([&] {
      Scope scope;
      for (int i = 0; i < 20; i++)
        EXPECT_TRUE(holds(tensor_embedder_embed(embedder.get(), texts, nullptr, 3), expected, 1e-6));
    });
  }
  for (std::thread &thread : threads) thread.join();
}

}  // namespace
