#include <unistd.h>

#include <filesystem>

#include "tests/cpp/support.h"
#include "tests/support/tiny_model.h"

namespace {

using Ids = std::vector<int64_t>;

class CppModels : public CppTest {
 protected:
  CppModels() { write_tiny_model(folder.c_str()); }
  ~CppModels() override { std::filesystem::remove_all(folder); }

  const std::string folder = testing::TempDir() + "tenuto-cpp-model-" + std::to_string(getpid());
};

TEST_F(CppModels, ATokenizerEncodesAndDecodes) {
  tn::Tokenizer tokenizer = tn::Tokenizer::load(folder);
  EXPECT_EQ(tokenizer.encode("The cats"), (Ids{2, 4, 5, 6, 3}));
  EXPECT_EQ(tokenizer.encode("The cats", 1, TENSOR_ENCODE_BARE), Ids{4});
  auto [ids, mask] = tokenizer.encode_batch({std::string("c\0at", 4), ""});
  EXPECT_EQ(ids.to_vector<int64_t>(), (Ids{2, 5, 3, 2, 3, 0}));
  EXPECT_EQ(mask.to_vector<int64_t>(), (Ids{1, 1, 1, 1, 1, 0}));
  EXPECT_EQ(tokenizer.decode({2, 5, 6}) + tokenizer.decode({}) + tokenizer.decode({3}, false), "cats[SEP]");
  EXPECT_EQ(tokenizer.id_to_token(tokenizer.token_to_id("##c")), "##c");
  EXPECT_EQ(tokenizer.size(), 11);
  EXPECT_ERROR(tokenizer.token_to_id("dog"), INDEX, "no token \"dog\"");
  EXPECT_ERROR(tn::Tokenizer::load(folder + "/config.json"), FILE, "not a tokenizer.json");
}

TEST_F(CppModels, AnEmbedderGivesUnitVectors) {
  tn::Embedder embedder = tn::Embedder::load(folder, tn::cpu, tn::q8_0);
  EXPECT_EQ((Ids{embedder.width(), embedder.max_length()}), (Ids{64, 16}));
  tn::Tensor vectors = embedder.embed({"the cat", "The Cat", "b"});
  Doubles cosines = tn::linear(vectors, vectors).to_vector<double>();
  EXPECT_NEAR(cosines[1], 1, 1e-5);
  EXPECT_LT(cosines[2], 0.9999);
}

TEST_F(CppModels, TheInnermostProgressIsToldAndMayCancel) {
  tn::Embedder embedder = tn::Embedder::load(folder);
  Ids told;
  tn::Progress outer([&](std::string_view, int64_t done, int64_t) { return told.push_back(done), true; });
  {
    tn::Progress inner([](std::string_view task, int64_t, int64_t) { return task != "load"; });
    EXPECT_ERROR(tn::Embedder::load(folder), CANCELLED, "it was cancelled");
  }
  embedder.embed({"a", "b"});
  EXPECT_EQ(told, (Ids{0, 2}));
}

TEST_F(CppModels, AProgressMayEndBeforeALaterOne) {
  auto refusing = [] {
    return std::make_unique<tn::Progress>([](std::string_view, int64_t, int64_t) { return false; });
  };
  auto watching = refusing();
  watching = refusing();
  EXPECT_ERROR(tn::Embedder::load(folder), CANCELLED, "it was cancelled");
  watching.reset();
  EXPECT_NO_THROW(tn::Embedder::load(folder));
}

}  // namespace
