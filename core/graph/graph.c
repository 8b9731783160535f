#include "core/graph/graph.h"

#include <string.h>

#include "core/graph/gradient.h"
#include "core/quant/quantized.h"
#include "core/tape/hooks.h"
#include "core/tape/leaf.h"
#include "core/tape/profile.h"
#include "core/tape/recomputation.h"
#include "core/tape/record.h"
#include "core/tape/recording.h"

void tn_graph_release(tn_graph *graph) {
  if (!graph || !tn_reference_drop(&graph->references)) return;
  tn_schedule_free(&graph->forward);
  tn_guards_free(&graph->guards);
  for (size_t i = 0; i < graph->sources.count; i++) {
    if (tn_source_at(graph, i)->kind == TN_SOURCE_CAPTURED) tn_release(tn_source_at(graph, i)->model);
  }
  tn_graph_let_go(graph);
}

void tn_graph_let_go(tn_graph *graph) {
  if (!tn_reference_drop(&graph->holders)) return;
  tn_schedule_free(&graph->backward);
  for (size_t i = 0; i < graph->sources.count; i++) {
    if (tn_source_at(graph, i)->kind != TN_SOURCE_CAPTURED) tn_release(tn_source_at(graph, i)->model);
  }
  for (size_t i = 0; i < graph->outputs.count; i++) tn_release(tn_output_at(graph, i)->literal);
  tn_vector_free(&graph->sources, sizeof(tn_source));
  tn_vector_free(&graph->outputs, sizeof(tn_output));
  tn_arena_free(&graph->arena);
  tn_free(graph, sizeof *graph);
}

// ---- Whether it suits ----

static bool holds_the_same(const tn_tensor *a, const tn_tensor *b) {
  return tn_public_dtype(a) == tn_public_dtype(b) && a->is_number == b->is_number && tn_device(a) == tn_device(b) &&
         tn_same_shape(&a->layout, &b->layout);
}

static bool lies_alike(const tn_tensor *a, const tn_tensor *b) {
  return a->is_conjugated == b->is_conjugated && (tn_same_strides(&a->layout, &b->layout) || a->layout.count == 0);
}

static tn_tensor *tensor_of(const tn_source *source, tn_tensors inputs) {
  return source->kind == TN_SOURCE_INPUT ? inputs.items[source->input] : source->model;
}

static bool was_replaced(const tn_source *source) { return tn_replacements(source->model) != source->replacements; }

// The gradient is released later. If another thread clears it, that runs a callback, and here a function is locked.
static bool has_grad_as_before(const tn_source *source, tn_tensor *tensor) {
  tn_tensor *grad;
  if (tn_temporary_grad(tensor, &grad) != TENSOR_OK) return false;
  return grad ? source->had_grad && lies_alike(grad, source[1].model) : !source->had_grad;
}

bool tn_graph_suits(const tn_graph *graph, tn_tensors inputs) {
  bool suits = inputs.length == graph->input_count && graph->was_recording == tn_is_recording(tn_recording_state()) &&
               tn_same_autocast(graph->autocast, tn_autocast_now());
  for (size_t i = 0; suits && i < graph->sources.count; i++) {
    const tn_source *source = tn_source_at(graph, i);
    if (source->kind > TN_SOURCE_CAPTURED) continue;
    tn_tensor *tensor = tensor_of(source, inputs);
    suits = tn_requires_grad(tensor) == source->requires_grad && (!source->only_id || source->only_id == tensor->id) &&
            (source->kind == TN_SOURCE_CAPTURED
                 ? !was_replaced(source)
                 : holds_the_same(tensor, source->model) && lies_alike(tensor, source->model)) &&
            (!source->uses_grad || has_grad_as_before(source, tensor));
  }
  return suits && tn_guards_hold(&graph->guards);
}

// ---- A tensor for each source ----

static tensor_status check_gradients(const tn_graph *graph, const tn_source *source, tn_tensor *tensor) {
  if (tn_requires_grad(tensor) && !(source->requires_grad && graph->was_recording) &&
      tn_is_recording(tn_recording_state())) {
    return tn_fail(TENSOR_ERROR_GRAPH,
                   "%s requires a gradient, but the graph was built without one; build it again, or pause the tape",
                   tn_describe(tensor).text);
  }
  bool is_leaf = true, has_hooks = false;
  if (source->ends_a_pass) TN_TRY(tn_has_hooks(tensor, &has_hooks));
  if (has_hooks) {
    return tn_fail(TENSOR_ERROR_GRAPH, "a backward pass inside a graph cannot run the hooks of %s; take it outside",
                   tn_describe(tensor).text);
  }
  if (source->must_be_leaf) TN_TRY(tn_is_leaf(tensor, &is_leaf));
  if (is_leaf) return TENSOR_OK;
  return tn_fail(
      TENSOR_ERROR_GRAPH,
      "a backward pass inside a graph cannot go on into the history of %s; detach it, or take the gradient outside",
      tn_describe(tensor).text);
}

static tensor_status check_input(const tn_source *source, const tn_tensor *input) {
  const tn_tensor *model = source->model;
  if (holds_the_same(input, model)) return input->is_number ? tn_check_has_values(input) : TENSOR_OK;
  TN_TRY(tn_check_same_device(tn_device(model), tn_device(input)));
  return tn_fail(tn_same_shape(&input->layout, &model->layout) ? TENSOR_ERROR_DTYPE : TENSOR_ERROR_SHAPE,
                 "input %d is %s of %s, but the graph was built for %s of %s", source->input,
                 input->is_number ? "a plain number" : tn_describe(input).text, tn_public_dtype_name(input),
                 model->is_number ? "a plain number" : tn_shape_text(&model->layout).text, tn_public_dtype_name(model));
}

static tensor_status check_captured(const tn_source *source) {
  if (!was_replaced(source)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_GRAPH, "a module's to() replaced %s, which the graph holds; build it again",
                 tn_describe(source->model).text);
}

static tensor_status bind_grad(const tn_source *source, tn_tensor *tensor, tn_tensor **bound) {
  tn_tensor *grad;
  TN_TRY(tn_temporary_grad(tensor, &grad));
  if (grad && source->had_grad) *bound = grad;
  if ((grad != NULL) == source->had_grad) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_GRAPH, "the graph uses the gradient of %s, and was built when it had %s",
                 tn_describe(tensor).text, source->had_grad ? "one" : "none; clear it before each run");
}

static bool takes_part(const tn_source *source) { return source->ends_a_pass || source->changes_grad; }

// Each would get a gradient of its own, in place of their sum.
static tensor_status check_distinct(const tn_graph *graph, tn_tensor *const *bound, size_t input) {
  for (size_t other = 0; other < graph->sources.count; other++) {
    const tn_source *source = tn_source_at(graph, other);
    if (other == input || bound[other] != bound[input] || !(takes_part(source) || source->uses_grad)) continue;
    return tn_fail(TENSOR_ERROR_GRAPH,
                   "the graph finds or changes the gradient of %s, so it cannot be given that tensor twice",
                   tn_describe(bound[input]).text);
  }
  return TENSOR_OK;
}

static tensor_status bind_sources(const tn_graph *graph, tn_tensors inputs, tn_tensor **bound) {
  if (inputs.length != graph->input_count) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the graph has %d inputs, not %d", graph->input_count, inputs.length);
  }
  for (size_t i = 0; i < graph->sources.count; i++) {
    const tn_source *source = tn_source_at(graph, i);
    if (source->kind > TN_SOURCE_CAPTURED) continue;
    bound[i] = tensor_of(source, inputs);
    TN_TRY(source->kind == TN_SOURCE_INPUT ? check_input(source, bound[i]) : check_captured(source));
    TN_TRY(check_gradients(graph, source, bound[i]));
    if (source->uses_grad) TN_TRY(bind_grad(source, bound[i], &bound[i + 1]));
  }
  for (size_t i = 0; i < graph->sources.count; i++) {
    const tn_source *source = tn_source_at(graph, i);
    if (source->kind == TN_SOURCE_INPUT && takes_part(source)) TN_TRY(check_distinct(graph, bound, i));
  }
  return TENSOR_OK;
}

tn_tensor *tn_laid_out_for(const tn_graph *graph, const tn_slot *slot, tn_tensor *tensor) {
  const tn_source *source = tn_source_at(graph, (size_t)slot->given->source);
  const tn_tensor *model = source->model;
  if (!tensor || source->kind == TN_SOURCE_CAPTURED) return tensor;
  if (lies_alike(tensor, model)) return tensor->block_type ? tn_temporary(tn_blocks_of(tensor)) : tensor;
  if (slot->is_written || tn_layout_repeats(&model->layout) ||
      (model->block_type && tn_block_axis(tensor) != tn_block_axis(model))) {
    return tn_fail_null(TENSOR_ERROR_GRAPH, "the strides of %s are not those that the graph was built for",
                        tn_describe(tensor).text);
  }
  if (model->block_type &&
      !((model = tn_temporary(tn_blocks_of(model))) && (tensor = tn_temporary(tn_blocks_of(tensor)))))
    return NULL;
  tn_tensor *copy = tn_temporary(tn_tensor_new(&model->layout, model->dtype, tn_device(model)));
  if (copy) copy->is_conjugated = model->is_conjugated;
  return tn_copy_into(copy, tn_temporary(tn_tensor_detach(tensor))) == TENSOR_OK ? copy : NULL;
}

// ---- Running ----

static tn_tensor *shared_output(const tn_output *output, tn_tensor *source) {
  if (output->sharing == TN_THE_SOURCE) return tn_temporary(tn_retain(source));
  if (output->sharing == TN_A_VIEW) tn_merge_views(source);
  tn_layout layout;
  tn_layout_copy(&layout, &output->place->layout);
  layout.offset += source->layout.offset;
  return tn_temporary(
      (output->sharing == TN_A_VIEW ? tn_tensor_view : tn_tensor_alias)(source, &layout, output->is_conjugated));
}

static tn_tensor *output_of(const tn_output *output, tn_tensor *const *bound, tn_tensor *const *results) {
  if (output->literal) return tn_temporary(tn_retain(output->literal));
  if (output->sharing) return shared_output(output, bound[output->source]);
  tn_tensor *result = results[output->result];
  return output->block_type ? tn_from_rows_of_blocks(result, output->block_type, output->block_axis) : result;
}

static tensor_status switch_gradients(const tn_graph *graph, tn_tensor *const *bound, bool on) {
  for (size_t i = 0; graph->switches_gradients && i < graph->sources.count; i++) {
    const tn_source *source = tn_source_at(graph, i);
    if (source->switches_gradient && source->requires_grad != on) TN_TRY(tn_set_requires_grad(bound[i], on));
  }
  return TENSOR_OK;
}

static tensor_status run_with(tn_graph *graph, tn_tensors inputs, tn_tensor **bound, tn_tensor **outputs) {
  tn_schedule *forward = &graph->forward;
  tn_tensor **given = bound + graph->sources.count, **results = given + forward->given_count;
  TN_TRY(bind_sources(graph, inputs, bound));
  for (int32_t slot = 0; slot < forward->given_count; slot++) {
    const tn_slot *each = tn_slot_at(forward, slot);
    tn_tensor *tensor = bound[each->given->source];
    if (tn_is_observed() && tensor) {
      if (!(tensor = tn_recomputation_operand(tensor))) return tn_failure();
      tn_count_in_profile(tensor);
    }
    if (!(given[slot] = tn_laid_out_for(graph, each, tensor))) return tn_failure();
  }
  TN_TRY(tn_schedule_run(forward, given, results));
  TN_TRY(switch_gradients(graph, bound, true));
  for (size_t i = 0; i < graph->outputs.count; i++) {
    if (!(outputs[i] = output_of(tn_output_at(graph, i), bound, results))) return tn_failure();
  }
  if (graph->was_recording) TN_TRY(tn_record_run(graph, bound, results, outputs));
  for (size_t i = 0; i < graph->sources.count; i++) {
    const tn_source *source = tn_source_at(graph, i);
    if (source->changes_grad)
      TN_TRY(tn_set_grad(bound[i], source->new_grad == TN_NO_RESULT ? NULL : results[source->new_grad]));
  }
  return switch_gradients(graph, bound, false);
}

tensor_status tn_graph_run(tn_graph *graph, tn_tensors inputs, tn_tensor **outputs) {
  size_t bytes =
      (graph->sources.count + (size_t)graph->forward.given_count + graph->forward.results.count) * sizeof(tn_tensor *);
  tn_tensor **lists = tn_allocate(bytes);
  if (!lists) return TENSOR_ERROR_MEMORY;
  tensor_status status = run_with(graph, inputs, memset(lists, 0, bytes), outputs);
  tn_free(lists, bytes);
  return status;
}
