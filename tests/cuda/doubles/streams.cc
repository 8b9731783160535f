// Streams and events. Work runs as late as the rules allow, so that a missing wait gives wrong results.
#include <algorithm>

#include "tests/cuda/doubles/driver.h"

using namespace doubles;

namespace {

constexpr size_t kLongestQueue = 4096;

void run_until(Mark mark) {
  CUstream stream = mark.stream;
  while (stream && !stream->queue.empty() && stream->queue.front().serial <= mark.serial) {
    Work work = std::move(stream->queue.front());
    stream->queue.pop_front();
    for (Mark earlier : work.after) run_until(earlier);
    if (work.task && stream->context->error == CUDA_SUCCESS) stream->context->error = work.task();
  }
}

void finish(Mark mark) {
  run_until(mark);
  hide_device_memory();
}

CUstream stream_of_this_thread(CUcontext context) {
  thread_local std::map<CUcontext, CUstream> streams;
  if (!streams[context]) streams[context] = &context->streams.emplace_back(CUstream_st{context, true, {}});
  return streams[context];
}

CUstream any_stream(CUstream handle) {
  if (handle == CU_STREAM_PER_THREAD) return stream_of_this_thread(current_context());
  if (!handle || handle == CU_STREAM_LEGACY) return &current_context()->streams.front();
  for (CUctx_st &context : driver().contexts) {
    for (CUstream_st &stream : context.streams) {
      if (&stream == handle && usable(&context)) return handle;
    }
  }
  throw Refusal{CUDA_ERROR_INVALID_HANDLE};
}

CUevent valid(CUevent event) {
  require(driver().events.count(event), CUDA_ERROR_INVALID_HANDLE);
  return event;
}

// Covers what the stream waits for by default too.
Mark place_mark(CUstream stream) {
  enqueue(stream, nullptr);
  return stream->end();
}

}  // namespace

CUstream doubles::current_stream(CUstream handle) {
  CUcontext context = current_context();
  CUstream stream = any_stream(handle);
  require(stream->context == context, CUDA_ERROR_INVALID_HANDLE);
  return stream;
}

void doubles::enqueue(CUstream stream, Task task, Mark after) {
  if (!task) refuse_if_capturing(stream);  // a wait or an event: no capture here spans two streams
  if (stream->capture) {
    require(!stream->capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return stream->capture->tasks.push_back(std::move(task));
  }
  static uint64_t serial = 0;
  if (stream->queue.size() >= kLongestQueue) ::finish(Mark{stream, stream->queue[kLongestQueue / 2].serial});
  if (runs_nothing()) task = nullptr;
  Work work = {++serial, {after}, std::move(task)};
  CUstream default_stream = &stream->context->streams.front();
  for (CUstream_st &other : stream->context->streams) {
    bool one_is_default = (stream == default_stream) != (&other == default_stream);
    if (one_is_default && stream->blocking && other.blocking) work.after.push_back(other.end());
  }
  stream->queue.push_back(std::move(work));
}

CUresult doubles::submit(CUstream stream, const Task &task) {
  return entry([&] { enqueue(current_stream(stream), task); });
}

// The stream used last goes first: it is the likeliest to lack a wait for another.
void doubles::finish(CUcontext context) {
  std::map<uint64_t, Mark, std::greater<>> ends;
  for (CUstream_st &stream : context->streams) ends[stream.end().serial] = stream.end();
  for (const auto &end : ends) ::finish(end.second);
}

void doubles::synchronize(CUcontext context) {
  count(TN_DOUBLE_SYNCHRONIZATIONS);
  finish(context);
  usable(context);
}

void doubles::synchronize(Mark mark) {
  count(TN_DOUBLE_SYNCHRONIZATIONS);
  ::finish(mark);
  if (mark.stream) usable(mark.stream->context);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return entry([&] {
    CUcontext context = current_context();
    require(stream && flags <= CU_STREAM_NON_BLOCKING);
    *stream = &context->streams.emplace_back(CUstream_st{context, flags == CU_STREAM_DEFAULT, {}});
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return entry([&] { synchronize(place_mark(any_stream(stream))); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return entry([&] {
    require(flags == CU_EVENT_WAIT_DEFAULT);
    enqueue(any_stream(stream), nullptr, valid(event)->mark);
  });
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  return entry([&] {
    CUcontext context = current_context();
    require(event && flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
    require(!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING);
    *event = new CUevent_st{context, {}};
    driver().events[*event].reset(*event);
  });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  return entry([&] {
    CUstream stream = any_stream(handle);
    require(valid(event)->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    event->mark = place_mark(stream);
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return entry([&] { synchronize(valid(event)->mark); });
}

// Nothing runs before it has to.
CUresult cuEventQuery(CUevent event) {
  return entry([&] {
    Mark mark = valid(event)->mark;
    require(!mark.stream || mark.stream->queue.empty() || mark.stream->queue.front().serial > mark.serial,
            CUDA_ERROR_NOT_READY);
  });
}

extern "C" CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  return entry([&] {
    require(valid(event)->context == usable(context), CUDA_ERROR_INVALID_HANDLE);
    CUstream joined = &context->joined;
    joined->context = context;
    joined->blocking = false;
    for (CUstream_st &stream : context->streams) enqueue(joined, nullptr, stream.end());
    event->mark = joined->end();
  });
}

CUresult cuEventDestroy(CUevent event) {
  return entry([&] { driver().events.erase(valid(event)); });
}
