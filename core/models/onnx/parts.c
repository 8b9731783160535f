// A part is a stretch of nodes that has been compiled. It ends before the first node that needs values. Its signature
// is what it read of earlier values: the layout of each, and the elements too of a small one that is known.
#include "core/graph/trace.h"
#include "core/models/onnx/interpreter.h"

enum {
  MOST_PARTS = 8,  // at one site
  LARGEST_COMPARED = 256,
  BYTES_PER_STEP = 1024,  // about what a graph keeps of each step that it recorded
  // Of all the parts but the newest at each site. A GPU has more to gain from one, and its memory is not the host's.
  SPARE_BYTES = 32 << 20,
  SPARE_GPU_BYTES = 512 << 20,
};

typedef struct {
  int32_t id;
  bool is_last_use;  // of an input
  tn_tensor *known;  // or NULL, for the graph's next input or output
} crossing;

typedef struct {
  tn_references references;
  tn_graph *graph;
  tensor_device_t device;
  tn_vector inputs, outputs;  // of crossings
  int32_t end;                // the position of the node after it
  int64_t bytes;
  _Atomic(bool) was_reused;
} part;

typedef struct tn_onnx_site {
  struct tn_onnx_site *next;
  int count;
  part *parts[MOST_PARTS];  // the last used first
  int64_t spare_bytes;
  int wasted;                   // how many parts have been dropped unused since one was last found
  uint64_t missed[MOST_PARTS];  // the signatures that were last run with no part, hashed
  unsigned next_missed;
} site;

typedef struct tn_onnx_builder {
  tn_onnx_run *outer;
  part *part;
} builder;

static crossing *crossing_at(const tn_vector *list, size_t i) { return (crossing *)list->items + i; }

static void free_crossings(tn_vector *list) {
  for (size_t i = 0; i < list->count; i++) tn_release(crossing_at(list, i)->known);
  tn_vector_free(list, sizeof(crossing));
}

static void release(part *self) {
  if (!self || !tn_reference_drop(&self->references)) return;
  tn_graph_release(self->graph);
  free_crossings(&self->inputs);
  free_crossings(&self->outputs);
  tn_free(self, sizeof *self);
}

// ---- Building ----

static tensor_status add_crossing(tn_vector *list, int32_t id, tn_tensor *known) {
  crossing *added = tn_vector_push(list, sizeof *added);
  if (added) *added = (crossing){id, .known = tn_retain(known)};
  return added ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

static size_t bytes_of(const tn_tensor *x) { return (size_t)(x->layout.count * tn_item_bytes(x->dtype)); }

static bool is_compared(tn_onnx_slot slot) {
  return slot.is_known && slot.tensor->is_row_major && bytes_of(slot.tensor) <= LARGEST_COMPARED;
}

// A graph's input has to be able to be a leaf, which a broadcast is not.
static tn_tensor *as_input(tn_onnx_run *run, int32_t id) {
  tn_tensor *x = run->slots[id].tensor;
  if (x->is_row_major || !tn_requires_grad(x) || !tn_layout_repeats(&x->layout)) return x;
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  if ((x = tn_copy(x))) tn_onnx_set(run, id, (tn_onnx_slot){x, false});
  tn_exchange_deferral(deferral);
  return x;
}

tensor_status tn_onnx_import(tn_onnx_run *run, int32_t id) {
  tn_onnx_slot slot;
  TN_TRY(tn_onnx_get(run->builder->outer, id, &slot));
  if (tn_onnx_is_sequence(slot.tensor)) return tn_onnx_ask_for_values();
  if (!(slot.is_known = is_compared(slot))) {
    tn_tensor *real = as_input(run->builder->outer, id);
    if (!real || !(slot.tensor = tn_trace_input(tn_trace_now(), real))) return tn_failure();
  }
  TN_TRY(add_crossing(&run->builder->part->inputs, id, slot.is_known ? slot.tensor : NULL));
  tn_onnx_set(run, id, slot);
  return TENSOR_OK;
}

void tn_onnx_count_held(const tn_onnx_run *run, const tn_tensor *tensor) {
  if (!tensor->block_type) run->builder->part->bytes += (int64_t)tensor->storage->memory.bytes;
}

static tensor_status trace_nodes(tn_onnx_run *run, tn_onnx_graph *graph, part *self) {
  tn_error earlier;
  tn_error_set_aside(&earlier);
  for (; self->end < graph->node_count && !graph->nodes[self->end].needs_values; self->end++) {
    tensor_status status = tn_onnx_run_node(run, &graph->nodes[self->end]);
    if (status == TENSOR_OK) continue;
    if (status != TENSOR_ERROR_GRAPH) return status;
    graph->nodes[self->end].needs_values = true;
    break;
  }
  tn_error_restore(&earlier);
  return TENSOR_OK;
}

// Its outputs are what its nodes have given, and later ones still need.
static tensor_status finish(tn_onnx_run *run, const tn_onnx_graph *graph, int32_t start, part *self,
                            tn_vector *results) {
  for (size_t i = 0; i < self->inputs.count; i++) {
    crossing *input = crossing_at(&self->inputs, i);
    input->is_last_use = !run->slots[input->id].tensor;
  }
  for (const tn_onnx_node *node = graph->nodes + start; node < graph->nodes + self->end; node++) {
    for (int32_t i = 0; i < node->outputs.count; i++) {
      int32_t id = node->outputs.items[i];
      if (id == TN_ONNX_NO_VALUE || !run->slots[id].tensor) continue;
      tn_onnx_slot slot = run->slots[id];
      TN_TRY(add_crossing(&self->outputs, id, slot.is_known ? slot.tensor : NULL));
      if (slot.is_known) tn_onnx_count_held(run, slot.tensor);
      if (!slot.is_known) TN_TRY(tn_give(results, slot.tensor));
    }
  }
  if (!(self->graph = tn_trace_finish((tn_tensors){results->items, (int32_t)results->count}))) return tn_failure();
  const tn_schedule *forward = &self->graph->forward, *backward = &self->graph->backward;
  self->bytes += tn_schedule_bytes(forward, false) + tn_schedule_bytes(backward, false) +
                 (int64_t)(forward->recorded_count + backward->recorded_count) * BYTES_PER_STEP;
  return TENSOR_OK;
}

// NULL with the error set.
static part *build(tn_onnx_run *outer, tn_onnx_graph *graph, int32_t start) {
  part *self = tn_allocate(sizeof *self);
  if (!self) return NULL;
  *self = (part){.references = 1, .device = outer->device, .end = start};
  tn_onnx_run run;
  tn_vector results = {0};
  tensor_status status = tn_onnx_begin_run(&run, outer->model, outer->device) ?: tn_trace_begin(true);
  run.builder = &(builder){outer, self};
  status = status ?: trace_nodes(&run, graph, self) ?: finish(&run, graph, start, self, &results);
  tn_trace_drop();
  tn_onnx_end_run(&run);
  tn_vector_free(&results, sizeof(tn_tensor *));
  return status == TENSOR_OK ? self : (release(self), NULL);
}

// ---- The parts of a site ----

// A list that was being reordered at a fork may hold a part twice, so the child starts new ones.
static void lock(tn_onnx_model *model) {
  if (!tn_lock(&model->lock)) return;
  for (site *each = model->sites; each; each = each->next) each->count = 0;
}

static site *site_of(tn_onnx_model *model, tn_onnx_node *node) {
  lock(model);
  if (!node->site && (node->site = tn_allocate(sizeof(site)))) {
    *node->site = (site){.next = model->sites};
    model->sites = node->site;
  }
  site *found = node->site;
  tn_unlock(&model->lock);
  return found;
}

static void put_first(site *self, part *used, int position) {
  memmove(self->parts + 1, self->parts, (size_t)position * sizeof(part *));
  self->parts[0] = used;
}

// Gives references to those that it has now.
static int list_parts(tn_onnx_model *model, const site *self, part **parts) {
  lock(model);
  int count = self->count;
  for (int i = 0; i < count; i++) tn_reference_add(&(parts[i] = self->parts[i])->references);
  tn_unlock(&model->lock);
  return count;
}

static void note_use(tn_onnx_model *model, site *self, part *used) {
  used->was_reused = true;
  lock(model);
  self->wasted = 0;
  for (int i = 1; i < self->count; i++) {
    if (self->parts[i] == used) put_first(self, used, i);
  }
  tn_unlock(&model->lock);
}

// The older ones stay while there is room, unless they were built with weights that have since been replaced.
static void remember(tn_onnx_model *model, site *self, part *newest) {
  part *dropped[MOST_PARTS];
  int drop_count = 0, kept = 0;
  int64_t room = newest->device == TENSOR_CPU ? SPARE_BYTES : SPARE_GPU_BYTES;
  tn_reference_add(&newest->references);
  lock(model);
  model->spare_bytes -= self->spare_bytes;
  self->spare_bytes = 0;
  for (int i = 0; i < self->count; i++) {
    part *each = self->parts[i];
    if (kept < MOST_PARTS - 1 && model->spare_bytes + self->spare_bytes + each->bytes <= room &&
        tn_guards_hold(&each->graph->guards)) {
      self->spare_bytes += each->bytes;
      self->parts[kept++] = each;
    } else {
      self->wasted += !each->was_reused;
      dropped[drop_count++] = each;
    }
  }
  model->spare_bytes += self->spare_bytes;
  put_first(self, newest, kept);
  self->count = kept + 1;
  tn_unlock(&model->lock);
  while (drop_count) release(dropped[--drop_count]);
}

void tn_onnx_free_parts(tn_onnx_model *model) {
  lock(model);
  for (site *each; (each = model->sites);) {
    model->sites = each->next;
    for (int i = 0; i < each->count; i++) release(each->parts[i]);
    tn_free(each, sizeof *each);
  }
}

// ---- Running ----

static bool holds_the_same(const tn_tensor *a, const tn_tensor *b) {
  return a->dtype == b->dtype && tn_same_shape(&a->layout, &b->layout) &&
         (!a->layout.count || memcmp(tn_data(a), tn_data(b), bytes_of(a)) == 0);
}

// Lists the graph's inputs, and says whether the known ones are as they were.
static tensor_status gather(tn_onnx_run *run, const part *self, tn_vector *inputs, bool *suits) {
  inputs->count = 0;
  *suits = self->device == run->device;
  for (size_t i = 0; *suits && i < self->inputs.count; i++) {
    const crossing *input = crossing_at(&self->inputs, i);
    tn_onnx_slot slot = run->slots[input->id];
    *suits = slot.tensor &&
             (input->known ? is_compared(slot) && holds_the_same(slot.tensor, input->known) : !is_compared(slot));
    if (*suits && !input->known) TN_TRY(tn_give(inputs, as_input(run, input->id)));
  }
  return TENSOR_OK;
}

static tn_tensors tensors_in(const tn_vector *list) { return (tn_tensors){list->items, (int32_t)list->count}; }

static uint64_t mixed(uint64_t hash, uint64_t number) { return (hash ^ hash >> 29 ^ number) * 0x9e3779b97f4a7c15; }

// Where the signatures keep changing, as with a cache that grows, building costs more than it saves. The nodes then run
// as they are until a signature comes again.
static bool is_worth_building(const tn_onnx_run *run, site *self, const part *example) {
  uint64_t hash = 1;
  for (size_t i = 0; i < example->inputs.count; i++) {
    tn_onnx_slot slot = run->slots[crossing_at(&example->inputs, i)->id];
    for (int axis = 0; slot.tensor && axis < slot.tensor->layout.rank; axis++)
      hash = mixed(hash, (uint64_t)tn_size(slot.tensor, axis));
    for (size_t at = 0; slot.tensor && is_compared(slot) && at < bytes_of(slot.tensor); at++)
      hash = mixed(hash, (uint8_t)tn_data(slot.tensor)[at]);
  }
  lock(run->model);
  bool is_worth = self->wasted < MOST_PARTS;
  for (int i = 0; i < MOST_PARTS; i++) is_worth |= self->missed[i] == hash;
  self->missed[self->next_missed++ % MOST_PARTS] = hash;
  tn_unlock(&run->model->lock);
  return is_worth;
}

// Gives a reference to the part for the values as they are now, or NULL if there is to be none.
// Threads that miss at once each build one, and none waits for another.
static tensor_status find(tn_onnx_run *run, tn_onnx_graph *graph, int32_t start, tn_vector *inputs, part **found) {
  site *self = site_of(run->model, &graph->nodes[start]);
  if (!self) return TENSOR_ERROR_MEMORY;
  part *parts[MOST_PARTS];
  int count = list_parts(run->model, self, parts);
  tensor_status status = TENSOR_OK;
  bool suits;
  for (int i = 0; i < count && status == TENSOR_OK && !*found; i++) {
    status = gather(run, parts[i], inputs, &suits);
    if (status == TENSOR_OK && suits && tn_graph_suits(parts[i]->graph, tensors_in(inputs))) *found = parts[i];
  }
  bool builds = status == TENSOR_OK && !*found && (!count || is_worth_building(run, self, parts[0]));
  for (int i = 0; i < count; i++) {
    if (parts[i] != *found) release(parts[i]);
  }
  if (*found) note_use(run->model, self, *found);
  if (!builds) return status;
  if (!(*found = build(run, graph, start))) return tn_failure();
  remember(run->model, self, *found);
  return gather(run, *found, inputs, &suits);
}

static tensor_status run_compiled(tn_onnx_run *run, const part *self, tn_tensors inputs) {
  tn_tensor **results = tn_onnx_scratch((int64_t)self->graph->outputs.count, sizeof(tn_tensor *));
  if (!results) return TENSOR_ERROR_MEMORY;
  TN_TRY(tn_graph_run(self->graph, inputs, results));
  for (size_t i = 0; i < self->outputs.count; i++) {
    const crossing *output = crossing_at(&self->outputs, i);
    tn_onnx_set(run, output->id, (tn_onnx_slot){output->known ?: *results++, output->known});
  }
  for (size_t i = 0; i < self->inputs.count; i++) {
    if (crossing_at(&self->inputs, i)->is_last_use)
      tn_onnx_set(run, crossing_at(&self->inputs, i)->id, (tn_onnx_slot){0});
  }
  return TENSOR_OK;
}

tensor_status tn_onnx_run_part(tn_onnx_run *run, tn_onnx_graph *graph, int32_t *position) {
  size_t watermark = tn_temporaries_watermark();
  tn_vector inputs = {0};
  part *found = NULL;
  tensor_status status = find(run, graph, *position, &inputs, &found);
  if (status == TENSOR_OK && found && (status = run_compiled(run, found, tensors_in(&inputs))) == TENSOR_OK)
    *position = found->end;
  tn_temporaries_release(watermark);
  tn_vector_free(&inputs, sizeof(tn_tensor *));
  // A graph cannot say which node had a position out of range, but that node can.
  bool runs_each = found ? status == TENSOR_ERROR_INDEX : status == TENSOR_OK;
  release(found);
  if (!runs_each) return status;
  for (; *position < graph->node_count && !graph->nodes[*position].needs_values; ++*position)
    TN_TRY(tn_onnx_run_node(run, &graph->nodes[*position]));
  return TENSOR_OK;
}
