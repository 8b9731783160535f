// Runs a schedule as a CUDA graph. Each step is recorded, and kept under its key. A later run takes again only the
// steps that have a new key, changes their nodes of the graph, and launches it. So a new address, learning rate or
// random counter costs a microsecond for each kernel that takes it, and no kernel has to know about graphs.
//
// A step that cannot be recorded is queued as it would be without a graph. The stretches of steps before and after it
// are graphs of their own.
#include <string.h>

#include "backends/cuda/runtime/faults.h"
#include "backends/cuda/runtime/graph.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"
#include "core/kernels/schedule.h"

enum {
  FEWEST_STEPS = 3,     // that a graph is quicker for
  MOST_RECORDINGS = 8,  // of a step that calls a library, since a loop's tensors often take turns at a few addresses
  // A capture costs more than the call that it saves. So a step that needs this many more than it has had hits is left
  // out of the graph, for so many runs.
  MOST_MISSES = 16,
  RUNS_LEFT_OUT = 4096,
};

typedef struct recording {
  struct recording *next;
  tn_command *commands;
  size_t bytes;
  uint64_t key[];
} recording;

typedef struct {
  recording *recordings;  // this run's comes first
  bool has_changed;       // since its nodes were set
  int32_t misses;
  int64_t returns_at;  // the run from which it is recorded again
  size_t first_node, end_node;

  // Of the stretch that begins with this step, if one does.
  tn_cuda_graph graph;
  int32_t graph_end;
} step;

typedef struct {
  tn_schedule_state base;
  tn_recorder recorder;
  size_t bytes;
  int64_t runs, epoch;
  uint64_t *key;
  bool is_entered;
  int32_t launched, reached;  // in this run, the steps between these two are waiting
  int32_t count;
  step steps[];
} replay;

enum { NO_EPOCH = -1 };

// ---- What is kept ----

static void free_recordings(recording **link) {
  for (recording *each; (each = *link);) {
    *link = each->next;
    tn_free_commands(each->commands);
    tn_free(each, each->bytes);
  }
}

static void drop_graph(step *first) {
  tn_clear_graph(&first->graph);
  first->graph_end = 0;
}

static void forget_all(replay *self) {
  for (step *each = self->steps; each < self->steps + self->count; each++) {
    free_recordings(&each->recordings);
    drop_graph(each);
  }
}

// It takes no lock, so a thread that lets go of a graph does not wait for another's work.
static void release(tn_schedule_state *state) {
  replay *self = (replay *)state;
  bool is_current = !tn_is_forked() && tn_nvidia.cuCtxPushCurrent(self->recorder.gpu->context) == CUDA_SUCCESS;
  forget_all(self);
  if (is_current) tn_pop_context();
  tn_free_recorder(&self->recorder);
  tn_free(self, self->bytes);
}

// ---- Launching the steps that wait ----

static bool update_graph(replay *self, step *first, const step *end) {
  for (step *each = first; each < end; each++) {
    if (each->has_changed && !tn_replace_commands(self->recorder.gpu, &first->graph, each->first_node, each->end_node,
                                                  each->recordings->commands))
      return false;
    each->has_changed = false;
  }
  return true;
}

static tensor_status make_graph(replay *self, step *first, const step *end) {
  for (step *each = first; each < end; each++) drop_graph(each);
  for (step *each = first; each < end; each++) {
    each->first_node = first->graph.nodes.count;
    if (each->recordings) TN_TRY(tn_add_commands(self->recorder.gpu, &first->graph, each->recordings->commands));
    each->end_node = first->graph.nodes.count;
    each->has_changed = false;
  }
  return TENSOR_OK;
}

static tensor_status launch_waiting(replay *self) {
  step *first = &self->steps[self->launched], *end = &self->steps[self->reached];
  if (first == end) return TENSOR_OK;
  self->launched = self->reached;
  if (self->recorder.may_fault) tn_fault_to_raise(self->recorder.gpu);
  bool is_ready = first->graph_end == self->reached && update_graph(self, first, end);
  tensor_status status = is_ready ? TENSOR_OK : make_graph(self, first, end);
  status = status ?: tn_launch_graph(self->recorder.gpu, &first->graph);
  first->graph_end = status == TENSOR_OK ? self->reached : 0;
  return status;
}

static tensor_status launch_for_recorder(tn_recorder *recorder, const tn_command *commands) {
  TN_TRY(launch_waiting((replay *)((char *)recorder - offsetof(replay, recorder))));
  tn_cuda_graph graph = {0};
  tensor_status status = tn_add_commands(recorder->gpu, &graph, commands) ?: tn_launch_graph(recorder->gpu, &graph);
  tn_clear_graph(&graph);
  return status;
}

// ---- One step ----

static bool find_recording(step *own, const uint64_t *key, size_t key_bytes) {
  for (recording **link = &own->recordings, *each; (each = *link); link = &each->next) {
    if (memcmp(each->key, key, key_bytes) != 0) continue;
    if (own->misses) own->misses--;
    if (each == own->recordings) return true;
    *link = each->next;
    each->next = own->recordings;
    own->recordings = each;
    return own->has_changed = true;
  }
  return false;
}

static tensor_status keep_recording(replay *self, step *own, size_t key_bytes) {
  recording *made = tn_allocate(sizeof *made + key_bytes);
  if (!made) return TENSOR_ERROR_MEMORY;
  *made = (recording){own->recordings, self->recorder.commands, sizeof *made + key_bytes};
  memcpy(made->key, self->key, key_bytes);
  own->recordings = made;
  own->has_changed = true;
  for (int kept = 1; self->recorder.has_captured && kept < MOST_RECORDINGS && made->next; kept++) made = made->next;
  free_recordings(&made->next);
  return TENSOR_OK;
}

// What a library refuses to capture when it is first called, it may allow the next time.
static void leave_out(replay *self, step *own) {
  own->returns_at = self->runs + (self->runs ? RUNS_LEFT_OUT : 1);
  own->misses = 0;
}

// Launches what waits, so that the step can be queued behind it.
static tensor_status pass_over(replay *self) {
  tensor_status status = launch_waiting(self);
  step *own = &self->steps[self->reached];
  drop_graph(own);
  free_recordings(&own->recordings);
  own->has_changed = false;
  self->launched = ++self->reached;
  return status;
}

static tensor_status record(replay *self, const tn_schedule_call *call, int32_t index, size_t key_bytes) {
  step *own = &self->steps[index];
  tn_recorder *recorder = &self->recorder;
  tn_begin_recording(recorder);
  tensor_status status = tn_end_recording(recorder, call->take_step(call, index));
  if (status == TENSOR_OK && !recorder->has_stopped && (status = keep_recording(self, own, key_bytes)) == TENSOR_OK) {
    if (recorder->has_captured && ++own->misses > MOST_MISSES) leave_out(self, own);
    return self->reached++, TENSOR_OK;
  }
  tn_free_commands(recorder->commands);
  TN_TRY(pass_over(self));
  // None of a failed recording has run, and the failure may be the capture's and not the step's.
  TN_TRY(recorder->has_stopped ? status : call->take_step(call, index));
  leave_out(self, own);
  return TENSOR_OK;
}

static tensor_status take_queued(replay *self, const tn_schedule_call *call, int32_t index) {
  tn_gpu *gpu = self->recorder.gpu;
  if (!self->is_entered && !(self->is_entered = tn_enter(call->device) != NULL)) return tn_failure();
  if (self->epoch != gpu->graph_epoch) {
    TN_TRY(launch_waiting(self));
    forget_all(self);
    self->epoch = gpu->graph_epoch;
  }
  step *own = &self->steps[index];
  if (own->returns_at > self->runs) return pass_over(self) ?: call->take_step(call, index);
  size_t key_bytes = (size_t)call->steps[index].key_words * sizeof *self->key;
  if (key_bytes) call->write_key(call, index, self->key);
  if (key_bytes && find_recording(own, self->key, key_bytes)) return self->reached++, TENSOR_OK;
  return record(self, call, index, key_bytes);
}

static void let_others_in(replay *self) {
  if (self->is_entered) tn_leave(self->recorder.gpu, TENSOR_OK);
  self->is_entered = false;
}

static tensor_status take(replay *self, const tn_schedule_call *call, int32_t index) {
  tn_step_kind kind = call->steps[index].kind;
  if (kind == TN_STEP_QUEUED) return take_queued(self, call, index);
  if (kind == TN_STEP_OTHER) {
    TN_TRY(pass_over(self));
    let_others_in(self);
    return call->take_step(call, index);
  }
  if (self->launched == self->reached) self->launched++;  // a stretch begins with a step of the device
  self->reached++;
  return call->take_step(call, index);
}

// ---- A run ----

static replay *new_replay(tn_gpu *gpu, const tn_schedule_call *call) {
  int64_t key_words = 0;
  for (int32_t i = 0; i < call->step_count; i++) key_words = tn_larger(key_words, call->steps[i].key_words);
  size_t bytes = sizeof(replay) + (size_t)call->step_count * sizeof(step) + (size_t)key_words * sizeof(uint64_t);
  replay *self = tn_allocate(bytes);
  if (!self) return NULL;
  memset(self, 0, bytes);
  self->base.release = release;
  self->recorder.gpu = gpu;
  self->recorder.launch = launch_for_recorder;
  self->bytes = bytes;
  self->count = call->step_count;
  self->key = (uint64_t *)(self->steps + self->count);
  return self;
}

// After a failure, the steps before it still run. The first run's recordings are not kept, since a library may do more
// in its first call than in later ones. They serve to have all the kernels compiled at once.
static tensor_status run(replay *self, const tn_schedule_call *call) {
  tensor_status status = TENSOR_OK;
  self->launched = self->reached = 0;
  for (int32_t i = 0; i < call->step_count && status == TENSOR_OK; i++) status = take(self, call, i);
  status = launch_waiting(self) ?: status;
  let_others_in(self);
  if (!self->runs++) self->epoch = NO_EPOCH;
  return status;
}

static tensor_status take_each(const tn_schedule_call *call) {
  for (int32_t i = 0; i < call->step_count; i++) TN_TRY(call->take_step(call, i));
  return TENSOR_OK;
}

tensor_status tn_cuda_run_schedule(const tn_schedule_call *call) {
  if (call->step_count < FEWEST_STEPS) return take_each(call);
  tn_gpu *gpu = tn_gpu_of(call->device);
  if (!gpu) return tn_failure();
  if (!*call->state && !(*call->state = (tn_schedule_state *)new_replay(gpu, call))) return TENSOR_ERROR_MEMORY;
  return run((replay *)*call->state, call);
}
