#include <fstream>
#include <map>
#include <regex>

#include "tests/cuda/emulation.h"

namespace {

std::map<std::string, std::string> constants_in(const std::string &path) {
  std::map<std::string, std::string> constants;
  std::ifstream file(path);
  std::regex definition(R"((CUDNN_\w+)(?: CUDNN_DEPRECATED_ENUM)? *= (\d+))");
  for (std::string line; std::getline(file, line);) {
    for (std::sregex_iterator each(line.begin(), line.end(), definition), end; each != end; ++each) {
      constants[(*each)[1]] = (*each)[2];
    }
  }
  return constants;
}

TEST(Cudnn, TheConstantsAreThoseOfItsHeader) {
  const char *folder = getenv("CUDNN_HEADERS");
  if (!folder) GTEST_SKIP() << "the toolkit has no cuDNN";
  auto ours = constants_in("backends/cuda/cudnn/api.h"), theirs = constants_in(folder + std::string("/cudnn_graph.h"));
  EXPECT_EQ(ours.erase("CUDNN_MAJOR"), 1U);
  for (const auto &[name, value] : ours) EXPECT_EQ(value, theirs[name]) << name;
}

}  // namespace
