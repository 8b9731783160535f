#include <unistd.h>

#include <filesystem>
#include <thread>

#include "tests/cpp/support.h"
#include "tests/support/tiny_model.h"

namespace {

using Ids = std::vector<int64_t>;

class CppLanguage : public CppTest {
 protected:
  CppLanguage() {
    write_tiny_language_model(folder.c_str());
    options.max_tokens = 8;
    options.ignore_end = true;
    options.seed = 1;
  }
  ~CppLanguage() override { std::filesystem::remove_all(folder); }

  const std::string folder = testing::TempDir() + "tenuto-cpp-language-" + std::to_string(getpid());
  tn::GenerateOptions options;
};

TEST_F(CppLanguage, AStreamGivesThePiecesOfTheText) {
  tn::LanguageModel model = tn::LanguageModel::load(folder, tn::cpu, tn::q8_0);
  tn::Generation stream = model.stream("a cat", options);
  std::string whole;
  while (auto piece = stream.next()) whole += *piece;
  EXPECT_FALSE(whole.empty());
  EXPECT_EQ(whole, model.generate(model.tokenizer().encode("a cat"), options));
  EXPECT_EQ(stream.ids().size(), 8U);
  EXPECT_EQ(stream.finish_reason(), "length");
  EXPECT_ERROR(stream.text(1), INDEX, "sequence 1 is out of range");
  EXPECT_EQ(tensor_generation_seed(stream.handle(), 1), TENSOR_ERROR_ARGUMENT);
}

TEST_F(CppLanguage, AChatAndASavedFile) {
  tn::LanguageModel::load(folder).save(folder + "/model.gguf", "F32");
  tn::LanguageModel model = tn::LanguageModel::load(folder + "/model.gguf");
  std::vector<tn::Message> messages = {{"user", "cat"}};
  EXPECT_EQ(model.encode_chat(messages), (Ids{1, 10, 2}));
  EXPECT_EQ(model.chat(messages, options), tn::LanguageModel::load(folder).chat(messages, options));
  EXPECT_EQ(model.logits(Ids{1, 2}).to_vector<float>().size(), 2U * 11);
  EXPECT_EQ(model.context_length(), 48);
}

TEST_F(CppLanguage, ThreadsShareAModelAndItsIdleCaches) {
  tn::LanguageModel model = tn::LanguageModel::load(folder);
  std::vector<tn::Prompt> prompts = {Ids(36, 4), Ids(34, 5)};
  std::vector<std::string> expected = model.generate_batch(prompts, options);
  std::thread threads[4];
  for (std::thread &thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 5; i++) {
        EXPECT_EQ(model.generate_batch(prompts, options), expected);
        EXPECT_EQ(model.generate(prompts[0], options), expected[0]);
        model.forget();
      }
    });
  }
  for (std::thread &thread : threads) thread.join();
}

}  // namespace
