// The order of a graph's nodes, and how long its values live.
#include "core/models/onnx/loader.h"

// What a node reads is its inputs, and then its captures.
static int32_t read_count(const tn_onnx_node *node) { return node->inputs.count + node->captures.count; }

static int32_t read_at(const tn_onnx_node *node, int32_t i) {
  return i < node->inputs.count ? node->inputs.items[i] : node->captures.items[i - node->inputs.count];
}

// ---- Sorting ----

typedef struct {
  enum { UNSEEN, OPEN, PLACED } state;
  bool is_needed;
  int32_t next_read, waiting;  // for the walk, which has no recursion: the node that waits for this one, or -1
} progress;

static void set_producers(tn_onnx_loader *self, const tn_onnx_graph *graph) {
  int32_t mark = ++self->mark;
  for (int32_t position = 0; position < graph->node_count; position++) {
    tn_onnx_ids outputs = graph->nodes[position].outputs;
    for (int32_t i = 0; i < outputs.count; i++) {
      if (outputs.items[i] == TN_ONNX_NO_VALUE) continue;
      tn_onnx_value *value = tn_onnx_value_at(self->model, outputs.items[i]);
      bool is_outer = outputs.items[i] < graph->first_value;  // a function's body may assign to its input
      if (is_outer || value->mark == mark || (value->is_given && !value->constant))
        tn_note_fault(&self->findings, "two values are named \"%.200s\"", value->name);
      value->producer = position;
      value->mark = mark;
    }
  }
}

// The node of this graph that has to run for a value, or -1.
static int32_t producer_of(tn_onnx_loader *self, const tn_onnx_graph *graph, int32_t id) {
  const tn_onnx_value *value = id < graph->first_value ? NULL : tn_onnx_value_at(self->model, id);
  if (!value || value->is_given) return -1;
  if (value->producer < 0)
    tn_note_fault(&self->findings, "it uses the value \"%.200s\", which nothing gives", value->name);
  return value->producer;
}

// Lists a node, after all that it depends on.
static void place(tn_onnx_loader *self, const tn_onnx_graph *graph, progress *nodes, int32_t at, tn_onnx_ids *order) {
  nodes[at] = (progress){OPEN, .waiting = -1};
  while (at >= 0 && tn_onnx_is_sound(self)) {
    const tn_onnx_node *node = &graph->nodes[at];
    if (nodes[at].next_read == read_count(node)) {
      nodes[at].state = PLACED;
      order->items[order->count++] = at;
      at = nodes[at].waiting;
      continue;
    }
    int32_t earlier = producer_of(self, graph, read_at(node, nodes[at].next_read++));
    if (earlier < 0 || nodes[earlier].state == PLACED) continue;
    if (nodes[earlier].state == OPEN)
      tn_note_fault(&self->findings, "%s \"%.200s\" depends on itself", node->type, node->name);
    nodes[earlier] = (progress){OPEN, .waiting = at};
    at = earlier;
  }
}

static void need(tn_onnx_loader *self, const tn_onnx_graph *graph, progress *nodes, int32_t id) {
  int32_t producer = producer_of(self, graph, id);
  if (producer >= 0) nodes[producer].is_needed = true;
}

void tn_onnx_order(tn_onnx_loader *self, tn_onnx_graph *graph) {
  if (!tn_onnx_is_sound(self)) return;
  size_t count = (size_t)graph->node_count,
         bytes = count * (sizeof(tn_onnx_node) + sizeof(progress) + sizeof(int32_t)) + 1;
  tn_onnx_node *before = tn_onnx_noted(self, tn_allocate(bytes));
  if (!before) return;
  progress *nodes = memset(before + count, 0, count * sizeof *nodes);
  tn_onnx_ids order = {(int32_t *)(nodes + count), 0};
  set_producers(self, graph);
  for (int32_t at = 0; at < graph->node_count; at++) {
    if (nodes[at].state == UNSEEN) place(self, graph, nodes, at, &order);
  }
  for (int32_t i = 0; i < graph->outputs.count; i++) need(self, graph, nodes, graph->outputs.items[i]);
  for (int32_t i = order.count; i--;) {
    const tn_onnx_node *node = &graph->nodes[order.items[i]];
    for (int32_t j = 0; nodes[order.items[i]].is_needed && j < read_count(node); j++)
      need(self, graph, nodes, read_at(node, j));
  }
  memcpy(before, graph->nodes, count * sizeof *before);
  graph->node_count = 0;
  for (int32_t i = 0; i < order.count; i++) {
    if (nodes[order.items[i]].is_needed)
      memcpy(&graph->nodes[graph->node_count++], &before[order.items[i]], sizeof *before);
  }
  tn_free(before, bytes);
  set_producers(self, graph);
}

// ---- Lifetimes ----

// A list that takes each value once.
typedef struct {
  tn_onnx_loader *loader;
  int32_t mark;
  tn_vector ids;
} collection;

static void collect(collection *self, int32_t id) {
  tn_onnx_value *value = tn_onnx_value_at(self->loader->model, id);
  if (value->mark == self->mark || !tn_onnx_is_sound(self->loader)) return;
  value->mark = self->mark;
  int32_t *added = tn_onnx_noted(self->loader, tn_vector_push(&self->ids, sizeof id));
  if (added) *added = id;
}

// Those since the last time.
static tn_onnx_ids collected(collection *self) {
  size_t count = self->ids.count;
  int32_t *items = count ? tn_onnx_take(self->loader, (int64_t)count, sizeof *items) : NULL;
  self->ids.count = 0;
  return items ? (tn_onnx_ids){memcpy(items, self->ids.items, count * sizeof *items), (int32_t)count}
               : (tn_onnx_ids){0};
}

static void collect_if(collection *self, int32_t id, const tn_onnx_graph *graph, bool is_own) {
  if (id != TN_ONNX_NO_VALUE && (id >= graph->first_value) == is_own) collect(self, id);
}

void tn_onnx_find_captures(tn_onnx_loader *self, tn_onnx_node *node) {
  collection captures = {self, .mark = ++self->mark};
  for (int32_t i = 0; i < node->attribute_count; i++) {
    const tn_onnx_graph *graph = node->attributes[i].kind == TN_ONNX_GRAPH ? node->attributes[i].graph : NULL;
    for (int32_t j = 0; graph && j < graph->outputs.count; j++)
      collect_if(&captures, graph->outputs.items[j], graph, false);
    for (int32_t j = 0; graph && j < graph->node_count; j++) {
      for (int32_t k = 0; k < read_count(&graph->nodes[j]); k++)
        collect_if(&captures, read_at(&graph->nodes[j], k), graph, false);
    }
  }
  node->captures = collected(&captures);
  tn_vector_free(&captures.ids, sizeof(int32_t));
}

static void count_use(tn_onnx_model *model, int32_t id) {
  if (id != TN_ONNX_NO_VALUE) tn_onnx_value_at(model, id)->uses++;
}

static void count_uses_in(void *model, tn_onnx_graph *graph) {
  for (int32_t i = 0; i < graph->outputs.count; i++) count_use(model, graph->outputs.items[i]);
  for (const tn_onnx_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    for (int32_t i = 0; i < node->inputs.count; i++) count_use(model, node->inputs.items[i]);
  }
}

void tn_onnx_count_uses(tn_onnx_loader *self) {
  for (int32_t id = 0; id < (int32_t)self->model->values.count; id++) tn_onnx_value_at(self->model, id)->uses = 0;
  tn_onnx_each_graph(&self->model->graph, count_uses_in, self->model);
}

// Going backwards, a value's last use is the first to be met. An output that nothing uses ends where it begins.
static void find_last_uses_in(void *loader, tn_onnx_graph *graph) {
  tn_onnx_loader *self = loader;
  collection met = {self, .mark = ++self->mark};
  for (int32_t i = 0; i < graph->outputs.count; i++)
    tn_onnx_value_at(self->model, graph->outputs.items[i])->mark = met.mark;
  for (int32_t at = graph->node_count; at--;) {
    tn_onnx_node *node = &graph->nodes[at];
    for (int32_t i = 0; i < node->outputs.count; i++) collect_if(&met, node->outputs.items[i], graph, true);
    for (int32_t i = 0; i < read_count(node); i++) collect_if(&met, read_at(node, i), graph, true);
    node->last_uses = collected(&met);
  }
  tn_vector_free(&met.ids, sizeof(int32_t));
}

void tn_onnx_find_last_uses(tn_onnx_loader *self) { tn_onnx_each_graph(&self->model->graph, find_last_uses_in, self); }
