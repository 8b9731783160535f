#include <string.h>

#include "core/base/map.h"
#include "core/graph/passes.h"

static void drop_dead(tn_node *const *nodes, int32_t count) {
  for (int32_t index = count; index--;) {
    tn_node *node = nodes[index];
    node->index = index;
    node->is_dead = !tn_has_effect(node);
    for (int i = 0; i < node->output_count; i++) {
      const tn_buffer *written = node->outputs[i]->buffer;
      node->is_dead &= !(written->pass.is_live || written->pass.is_given || written->pass.is_result);
    }
    if (node->is_dead) continue;
    for (int i = 0; i < node->output_count; i++) {
      node->outputs[i]->buffer->pass.next_write = index;
      node->outputs[i]->buffer->pass.is_live |= node->reads_output;
    }
    for (tn_place **input = node->inputs; input < node->inputs + node->input_count; input++) {
      (*input)->buffer->pass.is_live = true;
      (*input)->until = (*input)->buffer->pass.next_write;
    }
  }
}

static uint64_t mixed(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

static uint64_t hash_of(const tn_node *node) {
  uint64_t hash = mixed(mixed(node->kind, (uint64_t)node->output->layout.count),
                        node->settings.axes ^ (uint64_t)node->settings.axis << 32);
  hash = mixed(hash, (uint64_t)node->settings.reduction << 8 | node->output->buffer->dtype);
  for (tn_place *const *input = node->inputs; input < node->inputs + node->input_count; input++) {
    const tn_layout *layout = &(*input)->layout;
    hash = mixed(mixed(mixed(hash, (uintptr_t)(*input)->buffer), (uint64_t)(*input)->until), (uint64_t)layout->offset);
    for (int axis = 0; axis < layout->rank; axis++)
      hash = mixed(hash, layout->axes[axis].size > 1 ? (uint64_t)layout->axes[axis].stride : 0);
  }
  for (size_t done = 0; done < (size_t)node->length * sizeof(tn_instruction); done += sizeof hash) {
    uint64_t word;
    memcpy(&word, (const char *)node->instructions + done, sizeof word);
    hash = mixed(hash, word);
  }
  return hash | 1;
}

static bool same_product(const tn_product_settings *a, const tn_product_settings *b) {
  size_t bytes = tn_product_settings_bytes(a->depths);
  return bytes == tn_product_settings_bytes(b->depths) && memcmp(a, b, bytes) == 0;
}

static bool same_fused(const tn_fused_settings *a, const tn_fused_settings *b) {
  return a->settings_bytes == b->settings_bytes && memcmp(a, b, sizeof *a + a->settings_bytes) == 0;
}

static bool computes_the_same(const tn_node *a, const tn_node *b) {
  bool is_same = a->kind == b->kind && a->is_recomputed == b->is_recomputed && a->input_count == b->input_count &&
                 a->output_count == b->output_count && a->length == b->length &&
                 memcmp(&a->settings, &b->settings, sizeof a->settings) == 0;
  for (int i = 0; is_same && i < a->output_count; i++) {
    const tn_buffer *first = a->outputs[i]->buffer, *second = b->outputs[i]->buffer;
    is_same = first->dtype == second->dtype && first->device == second->device &&
              tn_same_elements(&a->outputs[i]->layout, &b->outputs[i]->layout);
  }
  if (is_same && a->product) is_same = same_product(a->product, b->product);
  if (is_same && a->fused) is_same = same_fused(a->fused, b->fused);
  if (is_same && a->length) {
    is_same = tn_same_shape(a->shape, b->shape) &&
              memcmp(a->instructions, b->instructions, (size_t)a->length * sizeof(tn_instruction)) == 0;
  }
  for (int i = 0; is_same && i < a->input_count; i++) is_same = tn_same_place(a->inputs[i], b->inputs[i]);
  return is_same;
}

// Two results stay apart even if they are equal, since the caller may write to one.
static tensor_status drop_if_repeated(tn_node *node, tn_map *seen) {
  bool gives_values = !tn_has_effect(node), gives_a_result = false;
  for (int i = 0; i < node->output_count; i++) {
    gives_values &= tn_is_value(node->outputs[i]->buffer);
    gives_a_result |= node->outputs[i]->buffer->pass.is_result;
  }
  if (!gives_values) return TENSOR_OK;
  void **place = tn_map_place(seen, hash_of(node));
  if (!place) return TENSOR_ERROR_MEMORY;
  const tn_node *earlier = *place;
  node->is_dead = earlier && !gives_a_result && computes_the_same(earlier, node);
  for (int i = 0; node->is_dead && i < node->output_count; i++)
    node->outputs[i]->buffer->pass.same_as = earlier->outputs[i]->buffer;
  if (!node->is_dead) *place = node;
  return TENSOR_OK;
}

tensor_status tn_simplify(tn_node *const *nodes, int32_t count) {
  drop_dead(nodes, count);
  tn_map seen = {0};
  tensor_status status = TENSOR_OK;
  for (int32_t index = 0; index < count && status == TENSOR_OK; index++) {
    tn_node *node = nodes[index];
    if (node->is_dead) continue;
    for (tn_place **input = node->inputs; input < node->inputs + node->input_count; input++) {
      (*input)->buffer = (*input)->buffer->pass.same_as ?: (*input)->buffer;
    }
    status = drop_if_repeated(node, &seen);
    for (int i = 0; !node->is_dead && i < node->input_count; i++) node->inputs[i]->buffer->pass.reads++;
  }
  tn_map_free(&seen);
  return status;
}
