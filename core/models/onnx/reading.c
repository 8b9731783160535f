// Makes graphs of their messages: numbers the values, finds each node's operator, and inlines functions.
#include <inttypes.h>
#include <stdio.h>

#include "core/models/onnx/fields.h"
#include "core/models/onnx/loader.h"

enum { MOST_OPSETS = 256, INLINED_BYTES = 64 << 20 };

typedef struct {
  const char *domain;
  int64_t version;
} opset;

// The model, or one call of a function.
typedef struct {
  const tn_onnx_node *caller;  // which has the attributes that the body refers to
  tn_onnx_node usual;          // likewise, with the function's defaults
  int opset_count;
  opset opsets[MOST_OPSETS];
} frame;

typedef struct scope {
  const struct scope *outer;
  const frame *frame;
  int depth;
  tn_dictionary ids;
} scope;

typedef struct {
  tn_onnx_loader *loader;
  tn_dictionary functions;  // each with its position in `bodies`
  tn_vector bodies;
  tn_dictionary lacking;  // the operators that have been noted
  int64_t node_count, inlined_bytes;
} reader;

static void read_nodes(reader *self, scope *names, tn_message message, uint64_t number, tn_vector *nodes);

// ---- Names ----

static bool bind_name(reader *self, scope *names, const char *name, int32_t id) {
  if (tn_dictionary_find(&names->ids, name))
    tn_note_fault(&self->loader->findings, "two values are named \"%.200s\"", name);
  tn_named *named =
      tn_onnx_is_sound(self->loader) ? tn_onnx_noted(self->loader, tn_dictionary_add(&names->ids, name)) : NULL;
  if (named) named->value = id;
  return named;
}

// NULL after a fault.
static tn_onnx_value *define(reader *self, scope *names, const char *name, int32_t *id) {
  tn_vector *values = &self->loader->model->values;
  *id = (int32_t)values->count;
  if (!tn_onnx_within(self->loader, *id + 1, TN_ONNX_MOST_VALUES, "values") || !bind_name(self, names, name, *id))
    return NULL;
  tn_onnx_value *value = tn_onnx_noted(self->loader, tn_vector_push(values, sizeof *value));
  if (value) *value = (tn_onnx_value){name, .parameter = -1, .widens_to = TN_NO_DTYPE, .producer = -1};
  return value;
}

// A name to look up, which is not kept.
typedef struct {
  char text[TN_ONNX_LONGEST_NAME + 1];
} brief_name;

static const char *briefly(tn_message text, brief_name *name) {
  size_t bytes = tn_remaining(&text) < sizeof name->text ? tn_remaining(&text) : sizeof name->text - 1;
  if (bytes) memcpy(name->text, text.at, bytes);
  name->text[bytes] = '\0';
  return name->text;
}

static int32_t id_of(reader *self, const scope *names, tn_message text) {
  brief_name name;
  if (!*briefly(text, &name)) return TN_ONNX_NO_VALUE;
  for (; names; names = names->outer) {
    const tn_named *found = tn_dictionary_find(&names->ids, name.text);
    if (found) return (int32_t)found->value;
  }
  tn_note_fault(&self->loader->findings, "it uses the value \"%.200s\", which nothing gives", name.text);
  return TN_ONNX_NO_VALUE;
}

// Room for as many as the message has of a field. It is empty after a fault.
static tn_onnx_ids room_for(reader *self, tn_message message, uint64_t number, int64_t most, const char *what) {
  int64_t count = tn_count_fields(message, number);
  int32_t *items =
      tn_onnx_within(self->loader, count, most, what) ? tn_onnx_take(self->loader, count, sizeof *items) : NULL;
  return (tn_onnx_ids){items, items ? (int32_t)count : 0};
}

static tn_onnx_ids ids_of(reader *self, const scope *names, tn_message message, uint64_t number) {
  tn_onnx_ids ids = room_for(self, message, number, TN_ONNX_MOST_VALUES, "values");
  tn_message text;
  for (int32_t i = 0; i < ids.count && tn_next_of(&message, number, &text); i++)
    ids.items[i] = id_of(self, names, text);
  return ids;
}

// ---- Graphs ----

// Of an input that is also an initializer, only the second counts.
static void define_inputs(reader *self, scope *names, tn_message message, tn_onnx_graph *graph) {
  int32_t first_input = (int32_t)self->loader->model->values.count;
  graph->inputs = (tn_onnx_ids){room_for(self, message, GRAPH_INPUTS, TN_ONNX_MOST_VALUES, "values").items, 0};
  for (tn_message port; tn_onnx_is_sound(self->loader) && tn_next_of(&message, GRAPH_INPUTS, &port);) {
    const char *name = tn_onnx_name(self->loader, tn_field(tn_onnx_checked(self->loader, port, "an input"), PORT_NAME));
    const tn_named *known = tn_dictionary_find(&names->ids, name);
    if (known && known->value < first_input) continue;
    if (!*name && !names->outer) tn_note_fault(&self->loader->findings, "an input has no name");
    tn_onnx_value *value = define(self, names, name, &graph->inputs.items[graph->inputs.count++]);
    if (value) value->is_given = true;
  }
}

static void find_outputs(reader *self, const scope *names, tn_message message, tn_onnx_graph *graph) {
  graph->outputs = room_for(self, message, GRAPH_OUTPUTS, TN_ONNX_MOST_PORTS, "outputs");
  tn_message port;
  for (int32_t i = 0; i < graph->outputs.count && tn_next_of(&message, GRAPH_OUTPUTS, &port); i++) {
    graph->outputs.items[i] = id_of(self, names, tn_field(tn_onnx_checked(self->loader, port, "an output"), PORT_NAME));
    if (graph->outputs.items[i] == TN_ONNX_NO_VALUE) tn_note_fault(&self->loader->findings, "an output has no name");
  }
}

// Its initializers have their names already.
static void read_graph(reader *self, scope *names, tn_message message, tn_onnx_graph *graph) {
  tn_onnx_loader *loader = self->loader;
  if (tn_field(message, GRAPH_SPARSE_INITIALIZERS).at)
    tn_note_fault(&loader->findings, "not supported: sparse initializers");
  tn_vector nodes = {0};
  define_inputs(self, names, message, graph);
  read_nodes(self, names, message, GRAPH_NODES, &nodes);
  find_outputs(self, names, message, graph);
  graph->end_value = (int32_t)loader->model->values.count;
  if ((graph->nodes = tn_onnx_take(loader, (int64_t)nodes.count, sizeof(tn_onnx_node))) && nodes.count) {
    memcpy(graph->nodes, nodes.items, nodes.count * sizeof(tn_onnx_node));
    graph->node_count = (int32_t)nodes.count;
  }
  tn_vector_free(&nodes, sizeof(tn_onnx_node));
  tn_onnx_order(loader, graph);
}

static bool may_nest(reader *self, const scope *names) {
  return tn_onnx_within(self->loader, names->depth + 1, TN_ONNX_DEEPEST, "levels of subgraphs and functions");
}

static bool may_inline(reader *self, int64_t bytes) {
  return tn_onnx_within(self->loader, self->inlined_bytes += bytes, INLINED_BYTES, "bytes of inlined functions");
}

static tn_onnx_graph *read_subgraph(reader *self, const scope *outer, tn_message message) {
  tn_onnx_loader *loader = self->loader;
  tn_onnx_graph *graph = may_nest(self, outer) ? tn_onnx_take(loader, 1, sizeof *graph) : NULL;
  if (!graph) return NULL;
  scope names = {outer, outer->frame, .depth = outer->depth + 1};
  graph->first_value = (int32_t)loader->model->values.count;
  message = tn_onnx_checked(loader, message, "a graph");
  for (tn_message rest = message, stored; tn_onnx_is_sound(loader) && tn_next_of(&rest, GRAPH_INITIALIZERS, &stored);) {
    tn_tensor *tensor = tn_onnx_read_tensor(loader, stored);
    tn_onnx_value *value = define(self, &names, tn_onnx_name(loader, tn_field(stored, STORED_NAME)), &(int32_t){0});
    if (value) value->constant = tn_retain(tensor), value->is_given = true;
  }
  read_graph(self, &names, message, graph);
  graph->declared = tn_onnx_take(loader, graph->outputs.count, sizeof *graph->declared);
  tn_message port;
  for (int32_t i = 0; graph->declared && tn_next_of(&message, GRAPH_OUTPUTS, &port); i++)
    tn_onnx_read_port(loader, tn_field(port, PORT_TYPE), &graph->declared[i]);
  tn_dictionary_free(&names.ids);
  return graph;
}

// ---- Attributes ----

// False for a reference to one that the function's caller has left out.
static bool read_attribute(reader *self, const scope *names, tn_message message, tn_onnx_attribute *attribute) {
  tn_onnx_loader *loader = self->loader;
  const char *name = tn_onnx_name(loader, tn_field(message, ATTRIBUTE_NAME));
  const char *reference = tn_onnx_name(loader, tn_field(message, ATTRIBUTE_REFERENCE));
  const frame *around = names->frame;
  if (*reference) {
    if (!around->caller)
      return tn_note_fault(&loader->findings, "an attribute outside a function refers to another"), false;
    const tn_onnx_attribute *given =
        tn_onnx_find_attribute(around->caller, reference) ?: tn_onnx_find_attribute(&around->usual, reference);
    if (given && given->kind == TN_ONNX_GRAPH)
      tn_note_fault(&loader->findings, "not supported: a graph that is given to a function");
    if (given) *attribute = *given, attribute->name = name;
    if (given)
      may_inline(self, given->count * (int64_t)sizeof *given->integers);  // each Constant makes its own copy of a list
    return given;
  }
  *attribute =
      (tn_onnx_attribute){name, .kind = (tn_onnx_attribute_kind)(tn_integer_field(message, ATTRIBUTE_KIND) & 0xff)};
  if (attribute->kind == TN_ONNX_GRAPH) {
    attribute->graph = read_subgraph(self, names, tn_field(message, TN_ONNX_GRAPH + 1));
  } else {
    tn_onnx_read_attribute(loader, message, attribute);
  }
  return true;
}

static void read_attributes(reader *self, const scope *names, tn_message message, uint64_t number, tn_onnx_node *node) {
  int64_t count = tn_count_fields(message, number);
  tn_onnx_within(self->loader, count, TN_ONNX_MOST_ATTRIBUTES, "attributes in a node");
  tn_onnx_attribute *attributes = tn_onnx_take(self->loader, count, sizeof *attributes);
  node->attributes = attributes;
  for (tn_message each; tn_onnx_is_sound(self->loader) && tn_next_of(&message, number, &each);) {
    node->attribute_count += read_attribute(self, names, tn_onnx_checked(self->loader, each, "an attribute"),
                                            &attributes[node->attribute_count]);
  }
}

// ---- Functions ----

static const char *domain_of(reader *self, tn_message text) {
  const char *domain = tn_onnx_name(self->loader, text);
  return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

// `number` is the field of the opsets. NULL after a fault.
static frame *new_frame(reader *self, tn_message message, uint64_t number) {
  tn_onnx_loader *loader = self->loader;
  if (!tn_onnx_within(loader, tn_count_fields(message, number), MOST_OPSETS, "opsets")) return NULL;
  frame *made = tn_onnx_noted(loader, tn_allocate(sizeof *made));
  if (!made) return NULL;
  memset(made, 0, offsetof(frame, opsets));
  for (tn_message each; tn_next_of(&message, number, &each);)
    made->opsets[made->opset_count++] =
        (opset){domain_of(self, tn_field(each, OPSET_DOMAIN)), tn_integer_field(each, OPSET_VERSION)};
  return made;
}

// The function of that name, or NULL. Given a body, it adds that as the function.
static const tn_message *function_named(reader *self, const char *domain, const char *name, tn_message overload,
                                        const tn_message *body) {
  tn_onnx_loader *loader = self->loader;
  char key[3 * (TN_ONNX_LONGEST_NAME + 1)];
  snprintf(key, sizeof key, "%s\n%s\n%s", domain, name, tn_onnx_name(loader, overload));
  tn_named *named = tn_dictionary_find(&self->functions, key);
  if (!body) return named ? (tn_message *)self->bodies.items + named->value : NULL;
  if (named) tn_note_fault(&loader->findings, "two functions are named \"%.200s\"", name);
  named = tn_onnx_is_sound(loader) ? tn_onnx_noted(loader, tn_dictionary_add(&self->functions, key)) : NULL;
  tn_message *added = named ? tn_onnx_noted(loader, tn_vector_push(&self->bodies, sizeof *body)) : NULL;
  if (added) named->value = (int64_t)self->bodies.count - 1, *added = *body;
  return added;
}

static void list_functions(reader *self, tn_message model) {
  tn_onnx_loader *loader = self->loader;
  for (tn_message body; tn_onnx_is_sound(loader) && tn_next_of(&model, MODEL_FUNCTIONS, &body);) {
    body = tn_onnx_checked(loader, body, "a function");
    function_named(self, domain_of(self, tn_field(body, FUNCTION_DOMAIN)),
                   tn_onnx_name(loader, tn_field(body, FUNCTION_NAME)), tn_field(body, FUNCTION_OVERLOAD), &body);
  }
}

static void bind_inputs(reader *self, scope *names, tn_message body, tn_onnx_ids given) {
  tn_message text;
  for (int32_t i = 0; tn_onnx_is_sound(self->loader) && tn_next_of(&body, FUNCTION_INPUTS, &text); i++)
    bind_name(self, names, tn_onnx_name(self->loader, text), i < given.count ? given.items[i] : TN_ONNX_NO_VALUE);
}

static void add_node(reader *self, tn_vector *nodes, const tn_onnx_node *node) {
  tn_onnx_node *added =
      tn_onnx_is_sound(self->loader) ? tn_onnx_noted(self->loader, tn_vector_push(nodes, sizeof *node)) : NULL;
  if (added) memcpy(added, node, sizeof *node);
}

// The body gives the caller's values themselves, or through an Identity if they have a name in it already.
static void bind_outputs(reader *self, scope *names, tn_message body, const tn_onnx_node *caller, tn_vector *nodes) {
  tn_message text;
  for (int32_t i = 0; i < caller->outputs.count && tn_next_of(&body, FUNCTION_OUTPUTS, &text); i++) {
    const char *name = tn_onnx_name(self->loader, text);
    const tn_named *known = tn_dictionary_find(&names->ids, name);
    if (caller->outputs.items[i] == TN_ONNX_NO_VALUE) continue;
    int32_t *input = known && known->value != TN_ONNX_NO_VALUE ? tn_onnx_take(self->loader, 1, sizeof *input) : NULL;
    if (!input) {
      bind_name(self, names, name, caller->outputs.items[i]);
      continue;
    }
    *input = (int32_t)known->value;
    add_node(self, nodes,
             &(tn_onnx_node){caller->name, "Identity", tn_onnx_find_operator("", "Identity", 1), .inputs = {input, 1},
                             .outputs = {&caller->outputs.items[i], 1}});
  }
}

static void inline_function(reader *self, const scope *outer, tn_message body, const tn_onnx_node *caller,
                            tn_vector *nodes) {
  if (!may_nest(self, outer) || !may_inline(self, (int64_t)tn_remaining(&body))) return;
  frame *call = new_frame(self, body, FUNCTION_OPSETS);
  if (!call) return;
  call->caller = caller;
  scope names = {.frame = call, .depth = outer->depth + 1};
  read_attributes(self, &names, body, FUNCTION_DEFAULTS, &call->usual);
  bind_inputs(self, &names, body, caller->inputs);
  bind_outputs(self, &names, body, caller, nodes);
  read_nodes(self, &names, body, FUNCTION_NODES, nodes);
  tn_free(call, sizeof *call);
  tn_dictionary_free(&names.ids);
}

// ---- Nodes ----

static int32_t opset_of(reader *self, const frame *around, const char *domain) {
  int64_t version = 0;
  for (int i = 0; i < around->opset_count; i++) {
    if (strcmp(around->opsets[i].domain, domain) == 0) version = around->opsets[i].version;
  }
  if (*domain) return version > 0 && version < INT32_MAX ? (int32_t)version : 1;
  if (version >= TN_ONNX_FIRST_OPSET && version <= TN_ONNX_LAST_OPSET) return (int32_t)version;
  tn_note_unsupported(&self->loader->findings, "opset %" PRId64 " (only %d to %d are)", version, TN_ONNX_FIRST_OPSET,
                      TN_ONNX_LAST_OPSET);
  return version < TN_ONNX_FIRST_OPSET ? TN_ONNX_FIRST_OPSET : TN_ONNX_LAST_OPSET;
}

static void note_lacking(reader *self, const char *domain, const char *type) {
  char name[128];
  snprintf(name, sizeof name, "%s%s%s", domain, *domain ? "." : "", type);
  if (!tn_is_utf8(name, strlen(name))) strcpy(name, "an operator with a long name");
  if (!tn_dictionary_find(&self->lacking, name) && tn_onnx_noted(self->loader, tn_dictionary_add(&self->lacking, name)))
    tn_note_unsupported(&self->loader->findings, "%s", name);
}

static void check(reader *self, const tn_onnx_node *node) {
  tn_findings *findings = &self->loader->findings;
  for (int32_t i = 0; i < node->op->inputs; i++) {
    if (i >= node->inputs.count || node->inputs.items[i] == TN_ONNX_NO_VALUE)
      tn_note_fault(findings, "%s \"%.200s\" lacks its input %d", node->type, node->name, i);
  }
  tn_tensor *none[TN_ONNX_ROOM] = {0};
  tn_onnx_call call = {node, node->opset, node->inputs.count, node->outputs.count, none,
                       none, TENSOR_CPU,  findings,           .originals = none};
  if (node->op->check && tn_is_sound(findings)) node->op->check(&call);
  self->loader->model->is_random |= node->op->is_random;
}

static void take_constant(reader *self, const tn_onnx_node *node) {
  if (!node->outputs.count || node->outputs.items[0] == TN_ONNX_NO_VALUE) return;
  tn_onnx_value *value = tn_onnx_value_at(self->loader->model, node->outputs.items[0]);
  if (value->is_given) return tn_note_fault(&self->loader->findings, "two values are named \"%.200s\"", value->name);
  value->constant = tn_onnx_constant_of(self->loader, node);
  value->is_given = true;
}

static void read_node(reader *self, scope *names, tn_message message, tn_vector *nodes) {
  tn_onnx_loader *loader = self->loader;
  const char *domain = domain_of(self, tn_field(message, NODE_DOMAIN));
  tn_onnx_node node = {
      tn_onnx_name(loader, tn_field(message, NODE_NAME)), tn_onnx_name(loader, tn_field(message, NODE_TYPE)),
      .inputs = ids_of(self, names, message, NODE_INPUTS), .outputs = ids_of(self, names, message, NODE_OUTPUTS)};
  read_attributes(self, names, message, NODE_ATTRIBUTES, &node);
  if (!tn_onnx_is_sound(loader)) return;
  if (!*node.name && node.outputs.count && node.outputs.items[0] != TN_ONNX_NO_VALUE)
    node.name = tn_onnx_value_at(loader->model, node.outputs.items[0])->name;
  const tn_message *body =
      self->bodies.count ? function_named(self, domain, node.type, tn_field(message, NODE_OVERLOAD), NULL) : NULL;
  if (body) return inline_function(self, names, *body, &node, nodes);
  node.opset = opset_of(self, names->frame, domain);
  if (!*domain && strcmp(node.type, "Constant") == 0) return take_constant(self, &node);
  if ((node.op = tn_onnx_find_operator(domain, node.type, node.opset))) {
    check(self, &node);
  } else {
    note_lacking(self, domain, node.type);
  }
  tn_onnx_find_captures(loader, &node);
  add_node(self, nodes, &node);
}

// All their outputs are named first, since some tools leave nodes out of order.
static void read_nodes(reader *self, scope *names, tn_message message, uint64_t number, tn_vector *nodes) {
  tn_onnx_loader *loader = self->loader;
  if (!tn_onnx_within(loader, self->node_count += tn_count_fields(message, number), TN_ONNX_MOST_NODES, "nodes"))
    return;
  for (tn_message rest = message, node; tn_onnx_is_sound(loader) && tn_next_of(&rest, number, &node);) {
    node = tn_onnx_checked(loader, node, "a node");
    for (tn_message text; tn_next_of(&node, NODE_OUTPUTS, &text);) {
      const char *name = tn_onnx_name(loader, text);
      if (*name && !tn_dictionary_find(&names->ids, name)) define(self, names, name, &(int32_t){0});
    }
  }
  for (tn_message node; tn_onnx_is_sound(loader) && tn_next_of(&message, number, &node);)
    read_node(self, names, node, nodes);
}

// ---- The model ----

static tn_onnx_port *read_ports(reader *self, const scope *names, tn_message graph, uint64_t number, tn_onnx_ids ids) {
  tn_onnx_loader *loader = self->loader;
  tn_onnx_within(loader, ids.count, TN_ONNX_MOST_PORTS, "inputs");
  tn_onnx_port *ports = tn_onnx_take(loader, ids.count, sizeof *ports);
  tn_message each;
  for (int32_t i = 0; ports && i < ids.count && tn_next_of(&graph, number, &each);) {
    if (id_of(self, names, tn_field(each, PORT_NAME)) != ids.items[i]) continue;
    ports[i].name = tn_onnx_value_at(loader->model, ids.items[i])->name;
    if (!tn_onnx_read_port(loader, tn_field(each, PORT_TYPE), &ports[i++]))
      tn_note_unsupported(&loader->findings, "an input or output that is no tensor");
  }
  return ports;
}

void tn_onnx_read_graph(tn_onnx_loader *loader) {
  tn_onnx_model *model = loader->model;
  if (!tn_onnx_is_sound(loader)) return;
  tn_message head = tn_onnx_message_of(&model->head), body = tn_onnx_message_of(&model->body);
  reader self = {.loader = loader};
  frame *whole = new_frame(&self, head, MODEL_OPSETS);
  scope names = {.frame = whole};
  list_functions(&self, head);
  for (size_t i = 0; i < model->initializers.count; i++) {
    tn_onnx_stored *stored = tn_onnx_initializer_at(model, i);
    tn_onnx_value *value = define(&self, &names, stored->name, &stored->value);
    if (value) value->is_given = true;
  }
  read_graph(&self, &names, body, &model->graph);
  model->ports[TENSOR_MODEL_INPUTS] = read_ports(&self, &names, body, GRAPH_INPUTS, model->graph.inputs);
  model->ports[TENSOR_MODEL_OUTPUTS] = read_ports(&self, &names, body, GRAPH_OUTPUTS, model->graph.outputs);
  tn_dictionary_free(&names.ids);
  tn_free(whole, sizeof *whole);
  tn_dictionary_free(&self.functions);
  tn_dictionary_free(&self.lacking);
  tn_vector_free(&self.bodies, sizeof(tn_message));
}
