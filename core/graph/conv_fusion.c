// Makes one layer of a convolution and what follows it in a network: a batch norm with given moments, a factor or a
// term for each channel, a residual, a clip, and a copy to another place. Each step, from the first to the last, takes
// in the convolution that only it reads, and becomes that layer.
#include <math.h>
#include <string.h>

#include "core/dispatch/fused_call.h"
#include "core/graph/passes.h"
#include "core/kernels/channel_norm.h"
#include "core/kernels/conv.h"
#include "core/table/ids.h"
#include "core/tensor/composition.h"

// The steps of a layer are named by their inputs, but for these.
enum { LOWEST = TN_LAYER_RESIDUAL + 1, HIGHEST };
enum { COPY = -1 };

typedef struct {
  const tn_node *reader, *conv;
  const tn_place *sums;  // as the reader has them
  tn_conv_layer_settings settings;
  int last_step;
  tn_place inputs[TN_MAX_FUSED_INPUTS], output;  // with no buffer where one is absent
} layer;

static bool is_fused(const tn_node *node, tn_fused_id id) { return node->fused && node->fused->id == id; }

static void copy_place(tn_place *to, const tn_place *from, const tn_layout *layout) {
  to->buffer = from->buffer;
  to->until = from->until;
  to->is_row_major = false;  // which promises nothing
  tn_layout_copy(&to->layout, layout);
}

// The input of a fused node that has this number in its contract, or NULL.
static const tn_place *input_of(const tn_node *node, int number) {
  const uint32_t given = node->fused->inputs;
  return given >> number & 1 ? node->inputs[__builtin_popcount(given & ((1u << number) - 1))] : NULL;
}

// Gives a place that has the reader's shape the axes of the convolution's output.
static bool as_output(const layer *self, const tn_place *place, const tn_layout *layout, tn_place *result) {
  copy_place(result, place, layout);
  return tn_through_view(&self->sums->layout, &self->conv->output->layout, layout, &result->layout);
}

static bool start(layer *self, const tn_node *reader, const tn_place *sums) {
  const tn_buffer *buffer = sums->buffer, *written = reader->output->buffer;
  const tn_node *conv = buffer->producer;
  if (!tn_is_value(buffer) || buffer->pass.is_result || buffer->pass.reads != 1 || written->pass.is_given ||
      written->dtype != buffer->dtype || !(is_fused(conv, TN_FUSED_CONV) || is_fused(conv, TN_FUSED_CONV_LAYER)) ||
      sums->layout.count != buffer->count || tn_layout_repeats(&sums->layout)) {
    return false;
  }
  self->reader = reader, self->conv = conv, self->sums = sums;
  self->settings = (tn_conv_layer_settings){.lowest = -INFINITY, INFINITY};
  memcpy(&self->settings, conv->fused->settings, conv->fused->settings_bytes);
  for (int i = 0; i < TN_MAX_FUSED_INPUTS; i++) {
    const tn_place *input = input_of(conv, i);
    self->inputs[i].buffer = NULL;
    if (input) copy_place(&self->inputs[self->last_step = i], input, &input->layout);
  }
  if (self->settings.lowest > -INFINITY) self->last_step = LOWEST;
  if (self->settings.highest < INFINITY) self->last_step = HIGHEST;
  return as_output(self, reader->output, &reader->output->layout, &self->output);
}

// The steps have their order. Half floats are rounded after each operation, which only a clip does not mind.
static bool go_on_to(layer *self, int step) {
  if (step <= self->last_step || (step < LOWEST && tn_is_half(self->output.buffer->dtype))) return false;
  self->last_step = step;
  return true;
}

// Makes it [group, filter], if it varies along no other axis.
static bool shrink_to_channels(tn_layout *layout) {
  for (int axis = 0; axis < TN_CONV_RANK; axis++) {
    if (axis != 1 && axis != 2 && layout->axes[axis].size > 1 && layout->axes[axis].stride) return false;
  }
  layout->axes[0] = layout->axes[1];
  layout->axes[1] = layout->axes[2];
  layout->rank = 2;
  return tn_layout_count(layout) == TENSOR_OK;
}

static bool add_by_channel(layer *self, int step, const tn_place *operand, const tn_layout *layout) {
  tn_place own;
  if (!as_output(self, operand, layout, &own) || !shrink_to_channels(&own.layout) || !go_on_to(self, step))
    return false;
  copy_place(&self->inputs[step], &own, &own.layout);
  return true;
}

// What a vector is the copy of, or with `op` that function of, or NULL.
static const tn_place *source_of(const tn_place *vector, int op) {
  const tn_node *map = vector && tn_is_value(vector->buffer) ? vector->buffer->producer : NULL;
  if (!map || map->kind != TN_NODE_MAP || map->instructions->kind != TN_LOAD || map->length > 2 ||
      !tn_same_elements(&vector->layout, &map->output->layout)) {
    return NULL;
  }
  const tn_instruction *last = &map->instructions[map->length - 1];
  const bool is_it = last->kind == TN_COMPUTE ? last->op == op : op == COPY;
  return is_it && tn_dtype_kind(map->instructions->dtype) == TENSOR_KIND_REAL ? map->inputs[0] : NULL;
}

// A norm is given copies of its running mean and of the root of its running variance. The layer reads the originals.
static const tn_place *operand_of_norm(const tn_node *norm, int number) {
  const tn_place *given = input_of(norm, number);
  if (number < TN_CHANNEL_MEAN) return given;
  return source_of(number == TN_CHANNEL_STD ? source_of(given, TN_OP_ID_SQRT) : given, COPY);
}

static bool add_norm(layer *self) {
  static const int steps[][2] = {{TN_CHANNEL_MEAN, TN_LAYER_MEAN},
                                 {TN_CHANNEL_STD, TN_LAYER_VARIANCE},
                                 {TN_CHANNEL_WEIGHT, TN_LAYER_SCALE},
                                 {TN_CHANNEL_BIAS, TN_LAYER_SHIFT}};
  const tn_channel_norm_settings *settings = (const void *)self->reader->fused->settings;
  if (!settings->has_given_moments || !settings->is_over_batch || settings->groups != self->sums->layout.axes[1].size)
    return false;
  self->settings.eps = settings->eps;
  for (int i = 0; i < 4; i++) {
    const tn_place *vector = operand_of_norm(self->reader, steps[i][0]);
    if (!vector && steps[i][0] >= TN_CHANNEL_MEAN) return false;
    if (!vector) continue;
    const tn_layout column = {.rank = 2, .offset = vector->layout.offset, .axes = {vector->layout.axes[0], {1, 0}}};
    if (!add_by_channel(self, steps[i][1], vector, &column)) return false;
  }
  return true;
}

static bool add_bound(layer *self, int step, double bound) {
  *(step == LOWEST ? &self->settings.lowest : &self->settings.highest) = bound;
  return !isnan(bound) && go_on_to(self, step);
}

// Or NaN.
static double constant_in(const tn_instruction *each) {
  if (each->kind != TN_CONSTANT) return NAN;
  return each->dtype == TN_F64 ? *(const double *)each->constant : *(const float *)each->constant;
}

// `value` is the register that holds the layer so far.
static bool add_operation(layer *self, const tn_instruction *each, int value) {
  const tn_instruction *program = self->reader->instructions, *second = &program[each->operands[1]];
  if (each->op == TN_OP_ID_ADD || each->op == TN_OP_ID_MULTIPLY) {
    const tn_instruction *other = each->operands[0] == value ? second : &program[each->operands[0]];
    if ((each->operands[0] == value) == (each->operands[1] == value) || other->kind != TN_LOAD) return false;
    const tn_place *operand = self->reader->inputs[other->op];
    if (operand == self->sums) return false;
    if (add_by_channel(self, each->op == TN_OP_ID_ADD ? TN_LAYER_SHIFT : TN_LAYER_SCALE, operand, &operand->layout))
      return true;
    return each->op == TN_OP_ID_ADD && go_on_to(self, TN_LAYER_RESIDUAL) &&
           as_output(self, operand, &operand->layout, &self->inputs[TN_LAYER_RESIDUAL]);
  }
  if (each->operands[0] != value) return false;
  switch (each->op) {
    case TN_OP_ID_RELU: return add_bound(self, LOWEST, 0);
    case TN_OP_ID_RELU6: return add_bound(self, LOWEST, 0) && add_bound(self, HIGHEST, 6);
    case TN_OP_ID_CLAMP_MIN: return add_bound(self, LOWEST, constant_in(second));
    case TN_OP_ID_CLAMP_MAX: return add_bound(self, HIGHEST, constant_in(second));
    case TN_OP_ID_HARDTANH:
      return add_bound(self, LOWEST, constant_in(second)) &&
             add_bound(self, HIGHEST, constant_in(&program[each->operands[2]]));
    default: return false;
  }
}

// The program has to be one chain of steps, from the sums to its result.
static bool add_program(layer *self) {
  const tn_node *map = self->reader;
  const tn_dtype stored = self->output.buffer->dtype, working = tn_working_dtype(stored);
  int value = -1;
  for (int i = 0; i < map->length; i++) {
    const tn_instruction *each = &map->instructions[i];
    if (each->kind == TN_LOAD && map->inputs[each->op] == self->sums) value = i;
    if (each->kind != TN_CAST && each->kind != TN_COMPUTE) continue;
    const bool follows = each->kind == TN_CAST
                             ? each->operands[0] == value && (each->dtype == stored || each->dtype == working)
                             : each->operand_dtype == working && add_operation(self, each, value);
    if (!follows) return false;
    value = i;
  }
  return value == map->length - 1;
}

// The convolution moves to the reader's turn, so nothing that it reads may have been written by then.
static bool can_run(const layer *self) {
  tn_stack_tensor operands[TN_MAX_FUSED_INPUTS + 1];
  tn_fused_call call = {TN_FUSED_CONV_LAYER, .settings = &self->settings, sizeof self->settings};
  for (int i = 0; i < TN_MAX_FUSED_INPUTS; i++) {
    const tn_place *input = &self->inputs[i];
    if (input->buffer && input->until <= self->reader->index) return false;
    if (input->buffer) call.inputs[i] = tn_tensor_at(&operands[i], NULL, input);
  }
  call.outputs[0] = tn_tensor_at(&operands[TN_MAX_FUSED_INPUTS], NULL, &self->output);
  return tn_fused_suits(&call);
}

// Drops the nodes that are then left with no reader: the convolution, and the copies of a norm's moments.
static void forget_reads(const tn_node *node) {
  for (int i = 0; i < node->input_count; i++) {
    tn_buffer *buffer = node->inputs[i]->buffer;
    if (--buffer->pass.reads || buffer->pass.is_result || !tn_is_value(buffer)) continue;
    buffer->producer->is_dead = true;
    forget_reads(buffer->producer);
  }
}

static tensor_status replace(tn_node *reader, const layer *self, tn_arena *arena) {
  tn_fused_settings *fused = tn_arena_take(arena, sizeof *fused + sizeof self->settings);
  tn_place **inputs = tn_arena_take(arena, TN_MAX_FUSED_INPUTS * sizeof(tn_place *));
  tn_place *output = tn_place_new(arena, self->output.buffer, &self->output.layout);
  if (!fused || !inputs || !output) return TENSOR_ERROR_MEMORY;
  *fused = (tn_fused_settings){TN_FUSED_CONV_LAYER, sizeof self->settings, 0, 1};
  memcpy(fused->settings, &self->settings, sizeof self->settings);
  int count = 0;
  for (int i = 0; i < TN_MAX_FUSED_INPUTS; i++) {
    if (!self->inputs[i].buffer) continue;
    if (!(inputs[count] = tn_place_new(arena, self->inputs[i].buffer, &self->inputs[i].layout)))
      return TENSOR_ERROR_MEMORY;
    inputs[count++]->until = self->inputs[i].until;
    self->inputs[i].buffer->pass.reads++;
    fused->inputs |= 1u << i;
  }
  forget_reads(reader);
  *reader = (tn_node){TN_NODE_FUSED,    .index = reader->index, .fused = fused,    .output = output,
                      .inputs = inputs, .input_count = count,   .output_count = 1, .shape = &output->layout};
  return TENSOR_OK;
}

static int32_t turn_of(const tn_place *place) { return place->buffer->producer ? place->buffer->producer->index : -1; }

// Of two convolutions it takes the later, whose input is still in the cache.
static tensor_status take_in_convolution(tn_node *reader, tn_arena *arena) {
  const bool is_map = reader->kind == TN_NODE_MAP;
  if (!is_map && !is_fused(reader, TN_FUSED_CHANNEL_NORM)) return TENSOR_OK;
  const int count = is_map ? reader->input_count : 1;
  const bool is_reversed = count > 1 && turn_of(reader->inputs[count - 1]) > turn_of(reader->inputs[0]);
  for (int i = 0; i < count; i++) {
    layer self;
    if (start(&self, reader, reader->inputs[is_reversed ? count - 1 - i : i]) &&
        (is_map ? add_program(&self) : add_norm(&self)) && can_run(&self)) {
      return replace(reader, &self, arena);
    }
  }
  return TENSOR_OK;
}

tensor_status tn_fuse_convolutions(tn_node *const *nodes, int32_t count, tn_arena *arena) {
  for (int32_t index = 0; index < count; index++) {
    if (!nodes[index]->is_dead) TN_TRY(take_in_convolution(nodes[index], arena));
  }
  return TENSOR_OK;
}
