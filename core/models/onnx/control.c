// If, Loop and Scan. A branch whose condition is known is compiled with the nodes around it. A loop runs between
// compiled parts, and its body has parts of its own.
#include "core/files/faults.h"
#include "core/models/onnx/interpreter.h"
#include "core/models/progress.h"
#include "core/tensor/deferral.h"

static tn_onnx_graph *subgraph(tn_onnx_call *call, const char *name) {
  const tn_onnx_attribute *found = tn_onnx_require(call, name) ? tn_onnx_attribute_of(call, name, TN_ONNX_GRAPH) : NULL;
  return found ? found->graph : NULL;
}

static void check_counts(tn_onnx_call *call, bool fit) {
  if (!fit)
    tn_note_fault(call->findings, "the inputs and outputs of %s \"%.200s\" do not fit its graph's", call->node->type,
                  call->node->name);
}

static tensor_status get_input(const tn_onnx_call *call, int32_t i, tn_onnx_slot *slot) {
  TN_TRY(tn_onnx_get(call->run, call->node->inputs.items[i], slot));
  return slot->tensor ? TENSOR_OK : tn_fail(TENSOR_ERROR_ARGUMENT, "input %d is missing", i);
}

static void give(const tn_onnx_call *call, const tn_onnx_slot *slots) {
  for (int32_t i = 0; i < call->output_count; i++) tn_onnx_set(call->run, call->node->outputs.items[i], slots[i]);
}

// ---- Identity, which passes on sequences too ----

static tensor_status pass_on(tn_onnx_call *call) {
  tn_onnx_slot slot;
  TN_TRY(get_input(call, 0, &slot));
  if (call->output_count) tn_onnx_set(call->run, call->node->outputs.items[0], slot);
  return TENSOR_OK;
}

// ---- If ----

static const char *const branches[] = {"else_branch", "then_branch"};

static void check_if(tn_onnx_call *call) {
  for (int i = 0; i < 2; i++) {
    const tn_onnx_graph *branch = subgraph(call, branches[i]);
    check_counts(call, branch && !branch->inputs.count && branch->outputs.count == call->output_count);
  }
}

static tensor_status run_if(tn_onnx_call *call) {
  int64_t condition = 0;
  TN_TRY(tn_onnx_read_integer(call, 0, &condition));
  tn_onnx_slot *outputs = tn_onnx_scratch(call->output_count, sizeof *outputs);
  if (!outputs) return TENSOR_ERROR_MEMORY;
  TN_TRY(tn_onnx_run_graph(call->run, subgraph(call, branches[condition != 0]), outputs));
  return give(call, outputs), TENSOR_OK;
}

// ---- What Loop and Scan share ----

typedef struct {
  tn_onnx_call *call;
  tn_onnx_graph *body;
  int32_t state_count, stack_count;  // the body's outputs are these, in this order
  tn_onnx_slot *outputs;             // of the last iteration. The states hold references.
  tn_vector *stacks;                 // likewise
} loop;

static tensor_status begin_loop(loop *self, tn_onnx_call *call, int32_t state_count) {
  tn_onnx_graph *body = subgraph(call, "body");
  *self = (loop){call, .body = body};
  if (call->run->builder) return tn_onnx_ask_for_values();
  size_t count = (size_t)body->outputs.count;
  tn_onnx_slot *outputs = tn_onnx_scratch((int64_t)count, 2 * sizeof *outputs);
  tn_vector *stacks = outputs ? tn_onnx_scratch((int64_t)count, sizeof *stacks) : NULL;
  if (!stacks) return TENSOR_ERROR_MEMORY;
  *self = (loop){call,
                 body,
                 state_count,
                 body->outputs.count - state_count,
                 memset(outputs, 0, count * sizeof *outputs),
                 memset(stacks, 0, count * sizeof *stacks)};
  return TENSOR_OK;
}

static void end_loop(loop *self) {
  for (int32_t i = 0; i < self->state_count; i++) tn_release(self->outputs[i].tensor);
  for (int32_t i = 0; i < self->stack_count; i++) {
    for (size_t j = 0; j < self->stacks[i].count; j++) tn_release(((tn_tensor **)self->stacks[i].items)[j]);
    tn_vector_free(&self->stacks[i], sizeof(tn_tensor *));
  }
}

// What changes from one iteration to the next is not known, or each would be compiled anew. In a caller's graph they
// are all traced anyway.
static tensor_status set_varying(const loop *self, tn_onnx_slot *place, tn_onnx_slot slot) {
  if (slot.tensor && !tn_deferral_now()) slot = (tn_onnx_slot){tn_onnx_on_device(self->call->run, slot), false};
  if (!slot.tensor) return tn_failure();
  tn_retain(slot.tensor);
  tn_release(place->tensor);
  *place = slot;
  return TENSOR_OK;
}

// Runs the body, whose states are its inputs from `first_state` on.
static tensor_status iterate(loop *self, int32_t first_state) {
  tn_onnx_run *run = self->call->run;
  tn_onnx_slot *next = self->outputs + self->body->outputs.count;
  for (int32_t i = 0; i < self->state_count; i++)
    tn_onnx_set(run, self->body->inputs.items[first_state + i], self->outputs[i]);
  TN_TRY(tn_onnx_run_graph(run, self->body, next));
  for (int32_t i = 0; i < self->state_count; i++) TN_TRY(set_varying(self, &self->outputs[i], next[i]));
  for (int32_t i = 0; i < self->stack_count; i++) {
    tn_tensor *item = tn_onnx_on_device(run, next[self->state_count + i]);
    if (item && tn_onnx_is_sequence(item)) return tn_fail(TENSOR_ERROR_DTYPE, "a sequence cannot be a scan output");
    TN_TRY(tn_give(&self->stacks[i], item));
    tn_retain(item);
  }
  return TENSOR_OK;
}

// With no iteration, only the file's declaration can say what the items would have been.
static tn_tensor *stacked(const loop *self, int32_t i, int64_t axis) {
  const tn_vector *stack = &self->stacks[i];
  if (stack->count) return tn_stack((tn_tensors){stack->items, (int32_t)stack->count}, axis);
  const tn_onnx_port *item = &self->body->declared[self->state_count + i];
  tn_shape shape = {.rank = item->rank < 0 ? 0 : item->rank};
  for (int j = 0; j < shape.rank; j++) shape.sizes[j] = item->sizes[j] < 0 ? 0 : item->sizes[j];
  int resolved;
  if (tn_axis_resolve(axis, shape.rank + 1, &resolved) != TENSOR_OK) return NULL;
  tn_shape_insert(&shape, resolved, 0);
  return tn_zeros(tn_sizes(&shape), item->dtype == TN_NO_DTYPE ? TN_F32 : item->dtype, self->call->run->device);
}

// ---- Loop, whose first state is its condition ----

static void check_loop(tn_onnx_call *call) {
  const tn_onnx_graph *body = subgraph(call, "body");
  int32_t inputs = call->input_count < 2 ? 2 : call->input_count;
  check_counts(call, body && body->inputs.count == inputs && body->outputs.count >= inputs - 1 &&
                         call->output_count < body->outputs.count);
}

static tn_onnx_slot scalar(const tn_onnx_call *call, const void *value, tn_dtype dtype) {
  return (tn_onnx_slot){tn_onnx_tensor_of(call, value, (tn_list){0}, dtype), true};
}

static tensor_status take_step(loop *self, int64_t iteration, bool *goes_on) {
  tn_onnx_call *call = self->call;
  int64_t condition = 1;
  // The body's condition counts even with none at the start. That is how onnxscript writes a `for` with a `break`.
  call->originals[1] = self->outputs[0].tensor;
  TN_TRY(tn_onnx_read_integer(call, 1, &condition));
  if (!(*goes_on = condition)) return TENSOR_OK;
  tn_onnx_slot counter = {0};
  TN_TRY(set_varying(self, &counter, scalar(call, &iteration, TN_I64)));
  tn_onnx_set(call->run, self->body->inputs.items[0], counter);
  tn_release(counter.tensor);
  return iterate(self, 1);
}

static tensor_status repeat(loop *self) {
  tn_onnx_call *call = self->call;
  int64_t most = INT64_MAX;
  TN_TRY(tn_onnx_read_integer(call, 0, &most));
  for (int32_t i = 0; i < self->state_count; i++) {
    tn_onnx_slot first = i || call->inputs[1] ? (tn_onnx_slot){0} : scalar(call, &(bool){true}, TN_BOOL);
    if (i || call->inputs[1]) TN_TRY(get_input(call, i + 1, &first));
    TN_TRY(set_varying(self, &self->outputs[i], first));
  }
  bool goes_on = true;
  for (int64_t iteration = 0; goes_on && iteration < most; iteration++) {
    if (iteration) TN_TRY(tn_report_progress("loop", iteration, most));
    size_t watermark = tn_temporaries_watermark();
    TN_TRY(take_step(self, iteration, &goes_on));
    tn_temporaries_release(watermark);
  }
  for (int32_t i = 0; i < self->stack_count; i++) {
    if (!(self->outputs[self->state_count + i].tensor = stacked(self, i, 0))) return tn_failure();
  }
  return give(call, self->outputs + 1), TENSOR_OK;
}

static tensor_status run_loop(tn_onnx_call *call) {
  loop self;
  tensor_status status = begin_loop(&self, call, subgraph(call, "body")->inputs.count - 1) ?: repeat(&self);
  return end_loop(&self), status;
}

// ---- Scan ----

static int64_t setting(tn_onnx_call *call, const char *name, int32_t i) {
  tn_list list = tn_onnx_integers(call, name);
  return i < list.length ? list.items[i] : 0;
}

static int64_t scan_states(tn_onnx_call *call) {
  return (int64_t)((uint64_t)call->input_count - (uint64_t)tn_onnx_integer(call, "num_scan_inputs", 0));
}

static void check_scan(tn_onnx_call *call) {
  const tn_onnx_graph *body = subgraph(call, "body");
  int64_t states = scan_states(call);
  check_counts(call, body && states >= 0 && states < call->input_count && body->inputs.count == call->input_count &&
                         body->outputs.count >= states && call->output_count <= body->outputs.count);
}

// Leaves each scanned input with its axis first, and in the order of the iterations.
static tensor_status arrange_inputs(loop *self, int64_t *length) {
  tn_onnx_call *call = self->call;
  for (int32_t i = 0; i < call->input_count; i++) {
    tn_onnx_slot slot;
    TN_TRY(get_input(call, i, &slot));
    int32_t scanned = i - self->state_count;
    if (scanned < 0) {
      TN_TRY(set_varying(self, &self->outputs[i], slot));
      continue;
    }
    tn_tensor *x =
        tn_moveaxis(tn_onnx_on_device(call->run, slot), TN_LIST(setting(call, "scan_input_axes", scanned)), TN_LIST(0));
    if (!(call->inputs[i] = setting(call, "scan_input_directions", scanned) ? tn_flip(x, TN_LIST(0)) : x))
      return tn_failure();
    if (scanned && tn_size(x, 0) != *length) return tn_fail(TENSOR_ERROR_SHAPE, "its scanned inputs differ in length");
    *length = tn_size(x, 0);
  }
  return TENSOR_OK;
}

static tensor_status scan(loop *self) {
  tn_onnx_call *call = self->call;
  int64_t length = 0;
  TN_TRY(arrange_inputs(self, &length));
  for (int64_t iteration = 0; iteration < length; iteration++) {
    if (iteration) TN_TRY(tn_report_progress("loop", iteration, length));
    size_t watermark = tn_temporaries_watermark();
    for (int32_t i = self->state_count; i < call->input_count; i++) {
      tn_tensor *item = tn_select(call->inputs[i], 0, iteration);
      if (!item) return tn_failure();
      tn_onnx_set(call->run, self->body->inputs.items[i], (tn_onnx_slot){item, false});
    }
    TN_TRY(iterate(self, 0));
    tn_temporaries_release(watermark);
  }
  for (int32_t i = 0; i < self->stack_count; i++) {
    int64_t axis = setting(call, "scan_output_axes", i);
    tn_tensor *whole = stacked(self, i, axis);
    if (setting(call, "scan_output_directions", i)) whole = tn_flip(whole, TN_LIST(axis));
    if (!(self->outputs[self->state_count + i].tensor = whole)) return tn_failure();
  }
  TN_TRY(tn_verdict(call->findings));
  return give(call, self->outputs), TENSOR_OK;
}

static tensor_status run_scan(tn_onnx_call *call) {
  loop self;
  tensor_status status = begin_loop(&self, call, (int32_t)scan_states(call)) ?: scan(&self);
  return end_loop(&self), status;
}

// clang-format off
TN_ONNX_FAMILY(control,
  {"Identity", .inputs = 1, .data = &(const tn_onnx_control){pass_on}},
  {"If", .inputs = 1, .check = check_if, .data = &(const tn_onnx_control){run_if}},
  {"Loop", .check = check_loop, .data = &(const tn_onnx_control){run_loop}},
  {"Scan", .inputs = 1, .check = check_scan, .data = &(const tn_onnx_control){run_scan}},
);
// clang-format on
