// What core/dispatch/reordering.h does for storages as a program runs, a graph does for its buffers once. It cannot
// restore one, so it reorders only those that are its own, and whose every use takes memory as it lies.
#include <string.h>

#include "core/dispatch/devices.h"
#include "core/graph/channels_last.h"

typedef struct {
  tn_image_order order;  // with no channels where the buffer stays as it is
  bool is_refused;
} choice;

static bool is_whole(const tn_place *place) {
  return place->is_row_major && place->layout.count == place->buffer->count;
}

static int channel_axes_of(const tn_node *node) {
  return node->fused ? tn_channel_axes_of((tn_fused_id)node->fused->id) : -1;
}

static bool backend_prefers(const tn_node *node) {
  const tn_fused_settings *with = node->fused;
  const tn_backend *backend = tn_device_backend(node->output->buffer->device);
  tn_fused_call call = {(tn_fused_id)with->id, .settings = with->settings, with->settings_bytes};
  if (!backend->prefers_channels_last || !tn_is_convolution(call.id)) return false;
  tn_stack_tensor operands[3];
  for (int i = 0; i < 2; i++) call.inputs[i] = tn_tensor_at(&operands[i], NULL, node->inputs[i]);
  call.outputs[0] = tn_tensor_at(&operands[2], NULL, node->output);
  return backend->prefers_channels_last(&call);
}

static int axis_with_stride(const tn_layout *layout, int64_t stride) {
  int axis = layout->rank - 1;
  while (axis >= 0 && (layout->axes[axis].size == 1 || layout->axes[axis].stride != stride)) axis--;
  return axis;
}

// For a write to any part of a buffer, such as one piece of a concatenation. The axis of samples may be -1.
static void propose_along(const tn_place *output, int samples, int channels, choice *choices) {
  const tn_buffer *buffer = output->buffer;
  const tn_axis *axes = output->layout.axes;
  if (channels < 0 || buffer->source >= 0 || choices[buffer->number].order.channels) return;
  const int64_t sample = samples >= 0 && axes[samples].size > 1 ? axes[samples].stride : buffer->count;
  const int64_t positions = axes[channels].stride;
  if (positions < 1 || sample < 1 || sample % positions || buffer->count % sample) return;
  const tn_image_order order = {sample / positions, positions};
  if (tn_is_worth_reordering(order)) choices[buffer->number].order = order;
}

static void propose_for_map(const tn_node *node, choice *choices) {
  const tn_place *output = node->output;
  for (int i = 0; i < node->input_count; i++) {
    const tn_place *load = node->inputs[i];
    const tn_image_order own = choices[load->buffer->number].order;
    if (!own.channels || load->layout.rank != output->layout.rank) continue;
    if (output->buffer->producer == node && is_whole(output) && is_whole(load)) {
      choices[output->buffer->number].order = own;
      return;
    }
    propose_along(output, axis_with_stride(&load->layout, own.channels * own.positions),
                  axis_with_stride(&load->layout, own.positions), choices);
  }
}

static void propose_for_image(const tn_node *node, choice *choices) {
  const tn_layout *image = &node->output->layout;
  const int last = channel_axes_of(node);
  if (!is_whole(node->output)) return propose_along(node->output, 0, image->axes[last].size > 1 ? last : 1, choices);
  const tn_image_order order = tn_order_of_image(image, last);
  for (int i = 0; i < node->output_count && tn_is_worth_reordering(order); i++) {
    const tn_place *output = node->outputs[i];
    if (output->buffer->producer == node && is_whole(output) && output->layout.count == image->count)
      choices[output->buffer->number].order = order;
  }
}

static void propose(const tn_node *node, choice *choices) {
  if (node->kind == TN_NODE_MAP) propose_for_map(node, choices);
  if (channel_axes_of(node) > 0 && node->fused->outputs & 1 &&
      (choices[node->inputs[0]->buffer->number].order.channels || backend_prefers(node))) {
    propose_for_image(node, choices);
  }
}

static void check(const tn_node *node, tn_place *place, choice *own) {
  tn_layout layout;
  own->is_refused |= (node->kind > TN_NODE_REDUCE && channel_axes_of(node) < 0) ||
                     !tn_reorder_layout(&place->layout, own->order, &layout);
}

static void rewrite(const tn_node *node, tn_place *place, choice *own) {
  (void)node;
  tn_layout layout;
  tn_reorder_layout(&place->layout, own->order, &layout);
  tn_layout_copy(&place->layout, &layout);
  place->is_row_major = tn_layout_is_row_major(&layout);
}

static void for_each_use(const tn_tracer *trace, choice *choices,
                         void (*visit)(const tn_node *, tn_place *, choice *)) {
  for (size_t index = 0; index < trace->nodes.count; index++) {
    const tn_node *node = ((tn_node **)trace->nodes.items)[index];
    for (int i = 0; i < node->input_count + node->output_count; i++) {
      tn_place *place = i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
      choice *own = &choices[place->buffer->number];
      if (own->order.channels && !own->is_refused) visit(node, place, own);
    }
  }
}

static void refuse_results(const tn_schedule *schedule, choice *choices) {
  for (size_t i = 0; i < schedule->results.count; i++)
    choices[tn_result_at(schedule, i)->place->buffer->number].is_refused = true;
}

tensor_status tn_put_channels_last(tn_tracer *trace) {
  tn_node *const *first = trace->nodes.items;
  size_t count = trace->nodes.count;
  while (count && !(channel_axes_of(*first) > 0 && backend_prefers(*first))) first++, count--;
  if (!count) return TENSOR_OK;
  const size_t bytes = (size_t)trace->graph->buffer_count * sizeof(choice);
  choice *choices = tn_allocate(bytes);
  if (!choices) return TENSOR_ERROR_MEMORY;
  memset(choices, 0, bytes);
  for (size_t i = 0; i < count; i++) propose(first[i], choices);
  refuse_results(&trace->graph->forward, choices);
  refuse_results(&trace->graph->backward, choices);
  for_each_use(trace, choices, check);
  for_each_use(trace, choices, rewrite);
  tn_free(choices, bytes);
  return TENSOR_OK;
}
