// Captures and graphs. A launch runs the nodes as late as their edges allow, so that a missing edge gives wrong
// results.
#include <algorithm>
#include <set>
#include <utility>

#include "tests/cuda/doubles/driver.h"

using namespace doubles;

struct CUgraphNode_st {
  CUgraphNodeType type;
  std::vector<size_t> after;  // earlier nodes of its graph
  std::vector<Task> tasks;    // one, or those of a child graph in an order that suits it
};

struct CUgraph_st {
  CUcontext context = nullptr;  // of its nodes
  std::deque<CUgraphNode_st> nodes;
  uint64_t serial = 0;
};

struct CUgraphExec_st {
  CUgraph origin;
  CUgraph_st copy;
};

namespace {

// Never destroyed, since calls may come during exit.
template <class T>
std::set<T *> &live() {
  static auto *all = new std::set<T *>;
  return *all;
}

template <class T>
T *valid(T *handle) {
  require(live<T>().count(handle));
  return handle;
}

template <class T>
T *made(T object) {
  count(TN_DOUBLE_GRAPHS);
  return *live<T>().insert(new T(std::move(object))).first;
}

template <class T>
void destroy(T *handle) {
  live<T>().erase(valid(handle));
  count(TN_DOUBLE_GRAPHS, -1);
  delete handle;
}

CUgraph new_graph() {
  static uint64_t serial = 0;
  return made(CUgraph_st{nullptr, {}, ++serial});
}

size_t index_in(const CUgraph_st &graph, CUgraphNode node) {
  auto found = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), [&](const auto &each) { return &each == node; });
  require(found != graph.nodes.rend());
  return graph.nodes.rend() - found - 1;
}

void add(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count, CUgraphNode_st added) {
  require(node && (before || !count) && std::set(before, before + count).size() == count);
  require(!valid(graph)->context || graph->context == current_context(), CUDA_ERROR_NOT_SUPPORTED);
  for (size_t i = 0; i < count; i++) added.after.push_back(index_in(*graph, before[i]));
  graph->context = current_context();
  *node = &graph->nodes.emplace_back(std::move(added));
}

// Of the nodes that are ready, the last goes first.
std::vector<Task> tasks_of(const CUgraph_st &graph) {
  std::vector<std::vector<size_t>> followers(graph.nodes.size());
  std::vector<size_t> waits, ready;
  for (const CUgraphNode_st &node : graph.nodes) {
    for (size_t earlier : node.after) followers[earlier].push_back(waits.size());
    if (node.after.empty()) ready.push_back(waits.size());
    waits.push_back(node.after.size());
  }
  std::vector<Task> tasks;
  while (!ready.empty()) {
    size_t next = ready.back();
    ready.pop_back();
    tasks.insert(tasks.end(), graph.nodes[next].tasks.begin(), graph.nodes[next].tasks.end());
    for (size_t follower : followers[next]) {
      if (--waits[follower] == 0) ready.push_back(follower);
    }
  }
  return tasks;
}

std::vector<Task> tasks_of_child(CUgraph child) {
  for (const CUgraphNode_st &node : valid(child)->nodes)
    require(node.type != CU_GRAPH_NODE_TYPE_MEM_ALLOC, CUDA_ERROR_NOT_SUPPORTED);
  return tasks_of(*child);
}

// The node has to be in the graph that was instantiated, so that graph has to be there still.
void update(CUgraphExec runnable, CUgraphNode node, CUgraphNodeType type, std::vector<Task> tasks) {
  require(valid(valid(runnable)->origin)->serial == runnable->copy.serial);
  size_t index = index_in(*runnable->origin, node);
  require(index < runnable->copy.nodes.size() && node->type == type && node->tasks.size() == tasks.size());
  runnable->copy.nodes[index].tasks = std::move(tasks);
  count(TN_DOUBLE_GRAPH_UPDATES);
}

void refuse_captures(CUctx_st &context, const std::function<bool(const Capture &)> &is_in_the_way) {
  for (CUstream_st &stream : context.streams) {
    if (stream.capture && is_in_the_way(*stream.capture)) refuse_if_capturing(&stream);
  }
}

}  // namespace

// ---- Captures ----

void doubles::refuse_if_capturing(CUstream stream) {
  if (stream->capture) stream->capture->invalidated = true;
  require(!stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void doubles::refuse_if_capturing(CUcontext context) {
  refuse_captures(*context, [](const Capture &) { return true; });
}

void doubles::refuse_if_unsafe_in_a_capture() {
  for (CUctx_st &context : driver().contexts) {
    refuse_captures(context, [](const Capture &capture) {
      bool is_own = capture.thread == std::this_thread::get_id();
      return is_own ? capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED : capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    });
  }
}

void doubles::allocate_in_order(CUstream handle) {
  entry([&] {
    if (auto &capture = current_stream(handle)->capture) capture->tasks.emplace_back();
  });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return entry([&] {
    require(handle && handle != CU_STREAM_LEGACY, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CUstream stream = current_stream(handle);
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    bool is_lost = driver().captures_to_invalidate > 0;
    driver().captures_to_invalidate -= is_lost;
    stream->capture = Capture{mode, std::this_thread::get_id(), is_lost, {}};
    count(TN_DOUBLE_CAPTURES);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  return entry([&] {
    CUstream stream = current_stream(handle);
    require(graph);
    if (!stream->capture) throw Refusal{CUDA_ERROR_ILLEGAL_STATE};
    Capture capture = std::move(*stream->capture);
    stream->capture.reset();
    *graph = nullptr;
    require(capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    require(!capture.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    *graph = new_graph();
    CUgraphNode last = nullptr;
    for (const Task &task : capture.tasks) {
      CUgraphNode_st node = {task ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_MEM_ALLOC, {}, {task}};
      add(&last, *graph, &last, last != nullptr, std::move(node));
    }
  });
}

// ---- Graphs ----

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  return entry([&] {
    require(graph && flags == 0);
    *graph = new_graph();
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return entry([&] { destroy(graph); });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  return entry([&] {
    require(valid(graph) && count);
    for (size_t i = 0; nodes && i < *count; i++) nodes[i] = i < graph->nodes.size() ? &graph->nodes[i] : nullptr;
    *count = nodes ? std::min(*count, graph->nodes.size()) : graph->nodes.size();
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
  return entry([&] {
    require(node && type);
    *type = node->type;
  });
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *parameters) {
  return entry([&] {
    require(parameters);
    add(node, graph, before, count, {CU_GRAPH_NODE_TYPE_KERNEL, {}, {kernel_task(*parameters)}});
  });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                                  CUgraph child) {
  return entry([&] { add(node, graph, before, count, {CU_GRAPH_NODE_TYPE_GRAPH, {}, tasks_of_child(child)}); });
}

// ---- Executable graphs ----

CUresult cuGraphInstantiate(CUgraphExec *runnable, CUgraph graph, unsigned long long flags) {
  return entry([&] {
    require(runnable && current_context() && valid(graph));
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED);
    *runnable = made(CUgraphExec_st{graph, *graph});
    count(TN_DOUBLE_GRAPH_INSTANTIATIONS);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec runnable) {
  return entry([&] { destroy(runnable); });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec runnable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *parameters) {
  return entry([&] {
    require(parameters);
    update(runnable, node, CU_GRAPH_NODE_TYPE_KERNEL, {kernel_task(*parameters)});
  });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec runnable, CUgraphNode node, CUgraph child) {
  return entry([&] { update(runnable, node, CU_GRAPH_NODE_TYPE_GRAPH, tasks_of_child(child)); });
}

CUresult cuGraphLaunch(CUgraphExec runnable, CUstream handle) {
  return entry([&] {
    CUstream stream = current_stream(handle);
    refuse_if_capturing(stream);
    require(!valid(runnable)->copy.context || runnable->copy.context == stream->context);
    CUresult now = std::exchange(driver().next_launch_error, CUDA_SUCCESS);
    require(now == CUDA_SUCCESS, now);
    if (CUresult later = std::exchange(driver().next_kernel_error, CUDA_SUCCESS))
      enqueue(stream, [later] { return later; });
    for (Task &task : tasks_of(runnable->copy)) {
      count(TN_DOUBLE_GRAPH_TASKS, task != nullptr);
      enqueue(stream, std::move(task));
    }
    count(TN_DOUBLE_GRAPH_LAUNCHES);
  });
}
