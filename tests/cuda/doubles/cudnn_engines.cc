// The engines that cuDNN's double offers. Where CUDNN_PLANNER names that program, they are the real cuDNN's, with its
// refusals and its workspaces. That needs a process of its own, since the libraries have their doubles' names.
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <sstream>

#include "tests/cuda/doubles/cudnn.h"

namespace doubles::cudnn {
namespace {

// The form that cudnn_planner.cc reads. Handles mean nothing there.
void write(const Descriptor &descriptor, std::ostream &text) {
  text << ' ' << descriptor.kind;
  for (const auto &[name, attribute] : descriptor.attributes) {
    if (attribute.type == CUDNN_TYPE_HANDLE) continue;
    text << ' ' << name << ' ' << attribute.type << ' ' << attribute.count;
    for (const Shared &child : attribute.descriptors) write(*child, text);
    if (!attribute.descriptors.empty()) continue;
    text << ' ' << attribute.bytes.size();
    for (unsigned char byte : attribute.bytes) text << ' ' << int{byte};
  }
  text << " -1";
}

FILE *start_planner() {
  int ends[2];
  pid_t child;
  char *arguments[] = {getenv("CUDNN_PLANNER"), nullptr};
  std::string path = std::string("LD_LIBRARY_PATH=") + getenv("CUDNN_PLANNER_PATH");
  std::vector<char *> environment = {path.data()};
  for (char **each = environ; *each; each++) {
    if (strncmp(*each, "CUDNN_", 6) == 0) environment.push_back(*each);
  }
  environment.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "no socket for the planner");
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments, environment.data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  require(!error, "the planner did not start");
  return fdopen(ends[0], "r");
}

// An engine of -1 asks for the notes of them all.
Sizes ask_planner(const Descriptor &heuristics, int64_t engine) {
  static FILE *planner = start_planner();
  std::ostringstream request;
  request << engine;
  write(heuristics, request);
  request << '\n';
  char line[4096];
  bool is_sent = send(fileno(planner), request.str().data(), request.str().size(), MSG_NOSIGNAL) > 0;
  require(is_sent && fgets(line, sizeof line, planner), "the planner has ended");
  std::istringstream answer(line);
  int status = 0;
  answer >> status;
  if (status) fprintf(stderr, "cuDNN refuses, for engine %d: %s", int(engine), line);
  require(!status, line, static_cast<cudnnStatus_t>(status));
  Sizes numbers;
  for (int64_t number; answer >> number;) numbers.push_back(number);
  return numbers;
}

// Made up: two that a careful caller passes over, one that cannot build its plan, and a good one.
const uint32_t kEngines[] = {1 << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, 1 << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
                             0, 0};
constexpr int64_t kBrokenEngine = 2;

}  // namespace

std::vector<uint32_t> offered_engines(const Descriptor &heuristics) {
  if (!getenv("CUDNN_PLANNER")) return {std::begin(kEngines), std::end(kEngines)};
  Sizes notes = ask_planner(heuristics, -1);
  return {notes.begin(), notes.end()};
}

// As with the real library, some plans want no workspace.
int64_t build_plan(const Descriptor &heuristics, int64_t engine) {
  if (getenv("CUDNN_PLANNER")) return ask_planner(heuristics, engine).at(0);
  require(engine != kBrokenEngine, "the engine cannot run this graph", CUDNN_STATUS_NOT_SUPPORTED);
  size_t count = heuristics.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).children(CUDNN_ATTR_OPERATIONGRAPH_OPS).size();
  return count % 2 ? 1000 : 0;
}

}  // namespace doubles::cudnn
