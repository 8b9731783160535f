#include <thread>

#include "tests/cuda/doubles/fixture.h"

using testing::ElementsAre;

namespace {

class Graphs : public Doubles {
 protected:
  // A launch that appends a digit to the number at `data`.
  CUDA_KERNEL_NODE_PARAMS *append(int digit) {
    static CUfunction function = kernel("kernel(int *data, int digit) { *data = *data * 10 + digit; }");
    digit_ = digit;
    return &(parameters_ = {function, 1, 1, 1, 1, 1, 1, 0, arguments_, nullptr, nullptr, nullptr});
  }

  CUgraph captured(const std::vector<int> &digits) {
    CUgraph graph = nullptr;
    EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    for (int digit : digits) EXPECT_OK(launch(append(digit)->func, 1, 1, data, digit));
    EXPECT_OK(cuStreamEndCapture(stream, &graph));
    return graph;
  }

  CUdeviceptr data = 0;

 private:
  int digit_ = 0;
  void *arguments_[2] = {&data, &digit_};
  CUDA_KERNEL_NODE_PARAMS parameters_ = {};
};

TEST_F(Graphs, KeepOnlyTheOrderThatTheirEdgesAskFor) {
  for (bool has_edge : {true, false}) {
    data = upload({0});
    CUgraph graph;
    CUgraphNode first, second;
    CUgraphExec runnable;
    EXPECT_OK(cuGraphCreate(&graph, 0));
    EXPECT_OK(cuGraphAddKernelNode(&first, graph, nullptr, 0, append(1)));
    EXPECT_OK(cuGraphAddChildGraphNode(&second, graph, &first, has_edge, captured({2, 3})));
    EXPECT_OK(cuGraphInstantiate(&runnable, graph, 0));
    EXPECT_OK(cuGraphLaunch(runnable, stream));
    EXPECT_THAT(download(data), ElementsAre(has_edge ? 123 : 231));
  }
}

TEST_F(Graphs, AnUpdateChangesLaterLaunchesOnlyAndHasToFit) {
  data = upload({0});
  CUgraph graph;
  CUgraphNode own, child;
  CUgraphExec runnable;
  EXPECT_OK(cuGraphCreate(&graph, 0));
  EXPECT_OK(cuGraphAddKernelNode(&own, graph, nullptr, 0, append(1)));
  EXPECT_OK(cuGraphAddChildGraphNode(&child, graph, &own, 1, captured({2})));
  EXPECT_OK(cuGraphInstantiate(&runnable, graph, 0));
  EXPECT_OK(cuGraphLaunch(runnable, stream));
  EXPECT_OK(cuGraphExecKernelNodeSetParams(runnable, own, append(3)));
  EXPECT_OK(cuGraphExecChildGraphNodeSetParams(runnable, child, captured({4})));
  EXPECT_EQ(cuGraphExecKernelNodeSetParams(runnable, child, append(5)), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuGraphExecChildGraphNodeSetParams(runnable, child, captured({5, 6})), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuGraphDestroy(graph));
  EXPECT_EQ(cuGraphExecKernelNodeSetParams(runnable, own, append(5)), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuGraphLaunch(runnable, stream));
  EXPECT_OK(cuGraphExecDestroy(runnable));
  EXPECT_THAT(download(data), ElementsAre(1234));
}

TEST_F(Graphs, AWaitEndsAnyCaptureAndAnAllocationOneThatIsNotRelaxed) {
  auto ending = [&](CUstreamCaptureMode mode, const std::function<CUresult()> &intrude) {
    CUgraph graph;
    EXPECT_OK(cuStreamBeginCapture(stream, mode));
    CUresult status = intrude(), end = cuStreamEndCapture(stream, &graph);
    EXPECT_EQ(status, end ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS);
    return end;
  };
  auto allocation = [&] { return cuMemAlloc(&data, 4); };
  auto another_threads_wait = [&] {
    CUresult status = CUDA_SUCCESS;
    std::thread([&] {
      EXPECT_OK(cuCtxPushCurrent(context));
      status = cuCtxSynchronize();
    }).join();
    return status;
  };
  constexpr CUresult kLost = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  EXPECT_EQ(ending(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, allocation), kLost);
  EXPECT_EQ(ending(CU_STREAM_CAPTURE_MODE_RELAXED, allocation), CUDA_SUCCESS);
  EXPECT_EQ(ending(CU_STREAM_CAPTURE_MODE_RELAXED, [&] { return cuStreamSynchronize(stream); }), kLost);
  EXPECT_EQ(ending(CU_STREAM_CAPTURE_MODE_RELAXED, another_threads_wait), kLost);
}

}  // namespace
