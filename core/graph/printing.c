#include "core/graph/printing.h"

#include <inttypes.h>

#include "core/base/printer.h"
#include "core/kernels/stages.h"
#include "core/table/table.h"

typedef struct {
  tn_printer out;
  const tn_graph *graph;
  const tn_schedule *schedule;
  const char *title;
} printer;

static const char *const reductions[] = {"sum", "prod", "max", "min", "argmax", "argmin"};

static const char *primitive_of(const tn_node *node) {
  static const char *const kinds[] = {"map",    "reduce", "contract", "scan",   "sort",
                                      "search", "gather", "scatter",  "random", "transfer"};
  if (node->effect) return node->effect->effect->name;
  if (node->fused) return tn_fused_name(node->fused->id);
  return node->kind == TN_NODE_REDUCE ? reductions[node->settings.reduction] : kinds[node->kind];
}

// Each name follows `*separator`, which then becomes `between`.
static void print_operations(printer *self, const tn_instruction *first, int length, const char **separator,
                             const char *between) {
  for (const tn_instruction *each = first; each < first + length; each++) {
    if (each->kind != TN_COMPUTE && each->kind != TN_CAST) continue;
    tn_printer_add(&self->out, "%s%s", *separator, each->kind == TN_CAST ? "astype" : tn_ops[each->op].name);
    *separator = between;
  }
}

// The operations of its program or its stages, between `before` and `after` if it has any.
static void print_fused(printer *self, const tn_node *node, const char *before, const char *between,
                        const char *after) {
  const char *separator = before;
  const tn_stages_settings *with =
      node->fused && node->fused->id == TN_FUSED_STAGES ? (const void *)node->fused->settings : NULL;
  if (node->length) print_operations(self, node->instructions, node->length, &separator, between);
  for (int i = 0; with && i < with->count; i++) {
    const tn_stage *stage = &with->stages[i];
    print_operations(self, with->instructions + stage->first, stage->length, &separator, between);
    if (stage->kind != TN_STAGE_REDUCES) continue;
    tn_printer_add(&self->out, "%s%s", separator, reductions[stage->reduction]);
    separator = between;
  }
  if (separator == between) tn_printer_add(&self->out, "%s", after);
}

static void print_type(printer *self, const tn_buffer *buffer, const tn_layout *layout) {
  tn_printer_add(&self->out, "%s%s", tn_dtype_name(buffer->dtype), tn_shape_text(layout).text);
  if (buffer->device != TENSOR_CPU) tn_printer_add(&self->out, " on %s", tn_device_text(buffer->device).text);
}

static void print_given(printer *self, const tn_buffer *buffer) {
  static const char *const kinds[] = {"input", "captured", "grad", "gradient of output"};
  const tn_source *source = buffer->source < 0 ? NULL : tn_source_at(self->graph, (size_t)buffer->source);
  tn_printer_add(&self->out, "%s", source ? kinds[source->kind] : "saved");
  if (source && (source->kind == TN_SOURCE_INPUT || source->kind == TN_SOURCE_UPSTREAM))
    tn_printer_add(&self->out, " %d", source->input);
  tn_printer_add(&self->out, source && source->model->is_number ? ": number " : ": ");
  print_type(self, buffer, source ? &source->model->layout : &(tn_layout){.rank = 1, .axes = {{buffer->count, 1}}});
}

static void print_home(printer *self, int32_t slot) {
  const tn_slot *home = tn_slot_at(self->schedule, slot);
  if (home->given) {
    tn_printer_add(&self->out, "in place");
  } else {
    tn_printer_add(&self->out, "in %s %d of %" PRId64 " bytes", home->result ? "result" : "scratch",
                   slot - self->schedule->given_count, home->bytes);
  }
}

static void print_output(printer *self, const tn_place *output, const char *between) {
  print_type(self, output->buffer, &output->layout);
  tn_printer_add(&self->out, "%s", between);
  print_home(self, output->slot);
}

static void print_summary(printer *self) {
  const tn_schedule *schedule = self->schedule;
  tn_printer_add(&self->out, "%s: %d nodes in %d steps, %" PRId64 " bytes of scratch, %" PRId64 " of results",
                 self->title, schedule->recorded_count, schedule->node_count, tn_schedule_bytes(schedule, false),
                 tn_schedule_bytes(schedule, true));
}

static void print_text(printer *self) {
  const tn_schedule *schedule = self->schedule;
  print_summary(self);
  for (int32_t slot = 0; slot < schedule->given_count; slot++) {
    tn_printer_add(&self->out, "\n  %%%d = ", tn_slot_at(schedule, slot)->given->number);
    print_given(self, tn_slot_at(schedule, slot)->given);
  }
  for (int32_t index = 0; index < schedule->node_count; index++) {
    const tn_node *node = schedule->nodes[index];
    for (int i = 0; i < node->output_count; i++)
      tn_printer_add(&self->out, "%s%%%d", i ? ", " : "\n  ", node->outputs[i]->buffer->number);
    tn_printer_add(&self->out, " = %s(", primitive_of(node));
    for (int i = 0; i < node->input_count; i++)
      tn_printer_add(&self->out, "%s%%%d", i ? ", " : "", node->inputs[i]->buffer->number);
    tn_printer_add(&self->out, ")");
    print_fused(self, node, " {", ", ", "}");
    for (int i = 0; i < node->output_count; i++) {
      tn_printer_add(&self->out, i ? ", " : ": ");
      print_output(self, node->outputs[i], " ");
    }
  }
  tn_printer_add(&self->out, "\n  return");
  for (size_t each = 0; each < schedule->results.count; each++) {
    tn_printer_add(&self->out, "%s %%%d", each ? "," : "", tn_result_at(schedule, each)->place->buffer->number);
  }
  tn_printer_add(&self->out, "\n");
}

// A step is a box and a buffer an ellipse. The two schedules share those that are saved.
static void print_dot(printer *self) {
  const tn_schedule *schedule = self->schedule;
  tn_printer_add(&self->out, "  subgraph cluster_%s {\n    label=\"", self->title);
  print_summary(self);
  tn_printer_add(&self->out, "\";\n");
  for (int32_t slot = 0; slot < schedule->given_count; slot++) {
    const tn_buffer *given = tn_slot_at(schedule, slot)->given;
    if (given->source < 0) continue;
    tn_printer_add(&self->out, "    b%d [label=\"", given->number);
    print_given(self, given);
    tn_printer_add(&self->out, "\"];\n");
  }
  for (int32_t index = 0; index < schedule->node_count; index++) {
    const tn_node *node = schedule->nodes[index];
    tn_printer_add(&self->out, "    %s%d [shape=box, label=\"%s", self->title, index, primitive_of(node));
    print_fused(self, node, "\\n", "\\n", "");
    tn_printer_add(&self->out, "\"];\n");
    for (int i = 0; i < node->input_count; i++) {
      tn_printer_add(&self->out, "    b%d -> %s%d;\n", node->inputs[i]->buffer->number, self->title, index);
    }
    for (tn_place *const *output = node->outputs; output < node->outputs + node->output_count; output++) {
      tn_printer_add(&self->out, "    %s%d -> b%d;\n", self->title, index, (*output)->buffer->number);
      if (tn_slot_at(schedule, (*output)->slot)->given) continue;
      tn_printer_add(&self->out, "    b%d [label=\"", (*output)->buffer->number);
      print_output(self, *output, "\\n");
      tn_printer_add(&self->out, "\"];\n");
    }
  }
  tn_printer_add(&self->out, "  }\n");
}

int64_t tn_graph_format(const tn_graph *graph, bool as_dot, char *text, size_t capacity) {
  printer self = {{.capacity = capacity}, graph, &graph->forward, "forward"};
  self.out.text = text;
  void (*print)(printer *) = as_dot ? print_dot : print_text;
  if (as_dot) tn_printer_add(&self.out, "digraph tenuto {\n");
  print(&self);
  self.schedule = &graph->backward;
  self.title = "backward";
  if (graph->backward.results.count) print(&self);
  if (as_dot) tn_printer_add(&self.out, "}\n");
  return (int64_t)self.out.length;
}
