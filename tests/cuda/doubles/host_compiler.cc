#include "tests/cuda/doubles/host_compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <regex.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

#include "tests/cuda/doubles/control.h"
#include "tests/cuda/doubles/temporary_folder.h"

namespace doubles {
namespace {

constexpr char kPrelude[] =
#include "tests/cuda/doubles/prelude_text.inc"
    ;

constexpr char kExport[] = R"(
#ifndef TN_DOUBLE_KERNEL
#error found no kernel of the form: __global__ void [__launch_bounds__(N)] NAME(...)
#endif
TN_DOUBLE_KERNEL
)";

// clang-format off
constexpr const char *kFlags[] = {
    // A device's language and arithmetic.
    "-std=c++17", "-nostdinc", "-D__CUDACC__", "-D__CUDACC_RTC__", "-ffp-contract=off", "-fno-math-errno",
    "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-Werror=return-type",
    // A call before each access. Of the statics, only __shared__ ones end up zero-filled.
    "-fsanitize=kernel-address,alignment,bounds", "-fno-sanitize-recover=alignment,bounds",
    "--param=asan-instrumentation-with-call-threshold=0", "--param=asan-stack=0", "--param=asan-globals=0",
    "-fno-zero-initialized-in-bss",
    // As little work as possible.
    "-O0", "-pipe", "-fno-asynchronous-unwind-tables", "-fno-stack-protector", "-fno-use-linker-plugin", "-nostdlib",
    "-shared", "-fPIC", "-fvisibility=hidden", "-fno-gnu-unique", "-s", "-Wl,-Bsymbolic,-z,noseparate-code,-z,norelro",
};
// clang-format on

// Replaces each match of a pattern that begins with `start` by what `replacement` makes of its groups and its line.
template <class Replacement>
std::string replaced(const std::string &text, const char *start, const regex_t &pattern,
                     const Replacement &replacement) {
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(start); at != std::string::npos; at = text.find(start, at + 1)) {
    regmatch_t groups[5];
    if (regexec(&pattern, &text[at], 5, groups, 0) != 0) continue;
    auto group = [&](int i) {
      return groups[i].rm_so < 0 ? "" : text.substr(at + groups[i].rm_so, groups[i].rm_eo - groups[i].rm_so);
    };
    result += text.substr(done, at - done) + replacement(group, 1 + std::count(text.data(), &text[at], '\n'));
    done = at + groups[0].rm_eo;
  }
  return result + text.substr(done);
}

regex_t expression(const char *text) {
  regex_t compiled;
  regcomp(&compiled, text, REG_EXTENDED);
  return compiled;
}

// Spells what macros cannot: dynamic shared memory, and which kernel is left after preprocessing.
std::string for_host(std::string source) {
  static const regex_t kernel =
      expression(R"(^__global__\s+void\s+(__launch_bounds__\s*\((([^()]|\([^()]*\))*)\)\s*)?(\w+)\s*\()");
  static const regex_t shared = expression(R"(^extern __shared__ (__align__\(\w+\) )?([^;]*) (\w+)\[\];)");
  // The prelude's __shared__ already means static.
  for (size_t at; (at = source.find("static __shared__")) != std::string::npos;) source.erase(at, strlen("static "));
  source = replaced(source, "extern __shared__", shared, [](const auto &group, auto) {
    return "auto *const " + group(3) + " = (" + group(2) + " *)tn_double_position.shared;";
  });
  return replaced(source, "__global__", kernel, [](const auto &group, auto line) {
    std::string bounds = group(2);
    std::replace(bounds.begin(), bounds.end(), '\n', ' ');
    return "\n#define TN_DOUBLE_KERNEL TN_DOUBLE_EXPORT(" + group(4) + ", " + bounds + ")\n#line " +
           std::to_string(line) + "\n" + group(0);
  });
}

std::string read_file(const std::string &path) {
  std::string bytes;
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return bytes;
  char buffer[16384];
  for (ssize_t size; (size = read(file, buffer, sizeof buffer)) > 0;) bytes.append(buffer, size);
  close(file);
  return bytes;
}

const char *variable(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value && *value ? value : otherwise;
}

// Returns what the compiler printed. Its environment is bare, so that a test's preloads and library path stay out.
std::string run_compiler(std::vector<const char *> command, TemporaryFolder &folder) {
  std::string log = folder.file("log"), temporary = "TMPDIR=" + folder.path();
  std::string path = std::string("PATH=") + variable("PATH", "/usr/bin:/bin");
  char *environment[] = {path.data(), temporary.data(), nullptr};
  command.insert(command.begin(), variable("TENUTO_DOUBLE_CXX", HOST_CXX));
  command.insert(command.end(), std::begin(kFlags), std::end(kFlags));
  command.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child;
  int error = posix_spawnp(&child, command[0], &actions, nullptr, const_cast<char **>(command.data()), environment);
  posix_spawn_file_actions_destroy(&actions);
  if (error) return std::string("cannot run ") + command[0] + ": " + strerror(error);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return read_file(log);
}

// The path of a precompiled header with this text, once it has been asked for often enough to pay. It saves a third of
// a compilation.
std::string precompiled(const std::string &text) {
  constexpr int kUsesBefore = 8;
  static std::mutex mutex;
  static std::map<std::string, std::pair<int, std::string>> headers;
  static TemporaryFolder folder;
  std::lock_guard lock(mutex);
  auto &[uses, path] = headers[text];
  if (uses++ == kUsesBefore) {
    std::string name = std::to_string(std::hash<std::string>{}(text)) + ".h";
    path = folder.write(name, text);
    run_compiler({"-c", "-xc++-header", path.c_str(), "-o", folder.file(name + ".gch").c_str()}, folder);
  }
  return path;
}

}  // namespace

Compilation compile_for_host(std::string source, const std::string &name, int architecture) {
  std::string text = "#define __CUDA_ARCH__ " + std::to_string(architecture * 10) + kPrelude;
  text += "#line 1 \"" + name + "\"\n" + for_host(std::move(source)) + kExport;
  size_t shared = text.find("// Many kernels begin alike up to here");
  std::string header = shared == std::string::npos ? "" : precompiled(text.substr(0, shared));
  if (!header.empty()) text.replace(0, shared, "#include \"" + header + "\"\n");

  TemporaryFolder folder;
  std::string input = folder.write("kernel.cc", text), output = folder.file("kernel.so");
  Dl_info driver;
  dladdr(reinterpret_cast<void *>(tn_double_count), &driver);
  std::string log = run_compiler({input.c_str(), driver.dli_fname, "-o", output.c_str()}, folder);
  return {read_file(output), log};
}

}  // namespace doubles
