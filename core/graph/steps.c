#include "core/graph/steps.h"

#include "core/dispatch/devices.h"
#include "core/dispatch/program.h"
#include "core/kernels/conv.h"
#include "core/ops/contract/matmul.h"
#include "core/ops/random/random.h"

// A fused kernel's, or else the output, two inputs, and a program's loads.
enum { MOST_TEMPORARIES = TN_MAX_FUSED_INPUTS + TN_MAX_FUSED_OUTPUTS };
_Static_assert(MOST_TEMPORARIES >= 3 + TN_MAX_OPERANDS, "each operand has a temporary");

typedef struct {
  const tn_run_memory *memory;
  int count;
  tn_stack_tensor temporaries[MOST_TEMPORARIES];
} operands;

static tn_tensor *bind_place(tn_stack_tensor *temporary, const tn_run_memory *memory, const tn_place *place) {
  tn_tensor *tensor = tn_tensor_at(temporary, memory->addresses[place->slot], place);
  // For tn_real_storage.
  if (place->slot < memory->given_count) temporary->storage.memory.context = memory->given[place->slot]->storage;
  return tensor;
}

static tn_tensor *tensor_at(operands *self, const tn_place *place) {
  return bind_place(&self->temporaries[self->count++], self->memory, place);
}

static tensor_status bind_program(tn_program *program, const tn_node *node, operands *held, const tn_tensor *output) {
  program->length = node->length;
  program->cost = node->cost;
  for (int i = 0; i < node->length; i++) {
    tn_instruction *each = &program->instructions[i];
    *each = node->instructions[i];
    if (each->kind == TN_LOAD)
      each->tensor = each->op == TN_OWN_OUTPUT ? output : tensor_at(held, node->inputs[each->op]);
    if (each->kind != TN_RUNTIME_SCALAR) continue;
    const tn_place *number = node->inputs[each->op];
    TN_TRY(tn_make_constant(each, number->buffer->dtype, held->memory->addresses[number->slot], each->operand_dtype));
  }
  return TENSOR_OK;
}

static tensor_status contract(const tn_backend *backend, const tn_product_settings *product,
                              const tn_tensor *const *tensors, const tn_program *epilogue) {
  tn_contraction contraction;
  contraction.device = tn_device(tensors[TN_C]);
  contraction.allows_tf32 = tn_allows_tf32;
  contraction.dtype = product->dtype;
  contraction.alpha = product->has_alpha ? product->alpha : NULL;
  contraction.beta = product->has_beta ? product->beta : NULL;
  contraction.epilogue = epilogue;
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    contraction.tensors[operand] = tensors[operand];
    contraction.operands[operand] =
        (tn_factor){tn_data(tensors[operand]), tensors[operand]->dtype, product->conjugates[operand]};
  }
  __auto_type loop = product->loops;
  for (int group = 0; group < TN_GROUP_COUNT; group++) {
    tn_loops_start(&contraction.groups[group], TN_FACTOR_COUNT);
    for (int level = 0; level < product->depths[group]; level++, loop++) {
      int64_t *steps = tn_loops_add(&contraction.groups[group], loop->size);
      for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) steps[operand] = loop->steps[operand];
    }
  }
  return backend->contract(&contraction);
}

static size_t bytes_for(const tn_place *place) {
  return offsetof(tn_stack_tensor, tensor.layout) + tn_layout_bytes(place->layout.rank);
}

// Its operands take as much of `room` as their ranks need, and it returns the rest.
static char *bind_fused(tn_fused_call *call, const tn_node *node, const tn_run_memory *memory, char *room) {
  const tn_fused_settings *with = node->fused;
  *call = (tn_fused_call){with->id, node->reads_output, .settings = with->settings, with->settings_bytes};
  for (int side = 0; side < 2; side++) {
    tn_place *const *place = side ? node->outputs : node->inputs;
    for (unsigned left = side ? with->outputs : with->inputs; left; left &= left - 1, place++) {
      (side ? call->outputs : call->inputs)[__builtin_ctz(left)] = bind_place((tn_stack_tensor *)room, memory, *place);
      room += bytes_for(*place);
    }
  }
  return room;
}

static tensor_status run_fused(const tn_node *node, operands *held) {
  tn_fused_call call;
  bind_fused(&call, node, held->memory, (char *)held->temporaries);
  tn_conv_settings convolution;
  if (tn_is_convolution(call.id)) {
    convolution = *(const tn_conv_settings *)call.settings;
    convolution.allows_tf32 = tn_allows_tf32;
    call.settings = &convolution;
  }
  return tn_device_backend(node->output->buffer->device)->run_fused(&call);
}

static tensor_status run_batch(tn_node *const *nodes, int32_t count, const tn_run_memory *memory) {
  size_t bytes = (size_t)count * sizeof(tn_fused_call);
  for (tn_node *const *node = nodes; node < nodes + count; node++) {
    for (int i = 0; i < (*node)->input_count; i++) bytes += bytes_for((*node)->inputs[i]);
    for (int i = 0; i < (*node)->output_count; i++) bytes += bytes_for((*node)->outputs[i]);
  }
  tn_fused_call *calls = tn_allocate(bytes);
  if (!calls) return TENSOR_ERROR_MEMORY;
  char *room = (char *)(calls + count);
  for (int32_t i = 0; i < count; i++) room = bind_fused(&calls[i], nodes[i], memory, room);
  calls->more = count - 1;
  tensor_status status = tn_device_backend(nodes[0]->output->buffer->device)->run_fused(calls);
  tn_free(calls, bytes);
  return status;
}

int32_t tn_step_length(tn_node *const *nodes, int32_t left) {
  int32_t length = 1;
  while (nodes[0]->batch && length < left && nodes[length]->batch == nodes[0]->batch) length++;
  return length;
}

static tensor_status use_random_state(const tn_settings *with, const tn_tensor *input, const tn_tensor *generator,
                                      const tn_tensor *output) {
  const tn_random_state *state = (const tn_random_state *)tn_data(input);
  switch (with->reduction) {
    case TN_GETS_STATE:
      *(tn_random_state *)tn_data(output) = tn_take_counts(generator, *(const uint64_t *)tn_data(input));
      return TENSOR_OK;
    case TN_SETS_STATE: tn_set_random_state(generator, *state); return TENSOR_OK;
    default:
      return tn_device_backend(tn_device(output))
          ->random(&(tn_draw){with->flag, with->precision, state->seed, state->counter}, output);
  }
}

static tensor_status take_step(const tn_node *node, const tn_run_memory *memory) {
  operands held;
  held.memory = memory;
  held.count = 0;
  if (node->kind == TN_NODE_FUSED) return run_fused(node, &held);
  const tn_tensor *output = tensor_at(&held, node->output), *first = output, *second = output;
  if (node->kind > TN_NODE_REDUCE && node->input_count > 0) first = tensor_at(&held, node->inputs[0]);
  if (node->kind > TN_NODE_REDUCE && node->input_count > 1) second = tensor_at(&held, node->inputs[1]);
  tn_program program;
  TN_TRY(bind_program(&program, node, &held, output));

  const tn_backend *backend = tn_device_backend(tn_device(tn_device(output) == TENSOR_CPU ? first : output));
  const tn_settings *with = &node->settings;
  switch (node->kind) {
    case TN_NODE_MAP: return backend->map(&program, output);
    case TN_NODE_REDUCE:
      return node->length == 1 && program.instructions->kind == TN_LOAD
                 ? backend->reduce(with->reduction, program.instructions->tensor, with->axes, output)
                 : backend->reduce_program(with->reduction, &program, node->shape, with->axes, output);
    case TN_NODE_CONTRACT:
      return contract(backend, node->product, (const tn_tensor *[]){[TN_C] = output, [TN_A] = first, [TN_B] = second},
                      node->length ? &program : NULL);
    case TN_NODE_SCAN: return backend->scan(with->reduction, first, with->axis, output);
    case TN_NODE_SORT: return backend->sort(first, with->axis, with->flag, output);
    case TN_NODE_SEARCH: return backend->search(first, second, with->flag, output);
    case TN_NODE_GATHER: return backend->gather(first, second, output);
    case TN_NODE_SCATTER: return backend->scatter(output, first, second, with->flag);
    case TN_NODE_EFFECT: return node->effect->effect->run(node->effect->settings, output);
    case TN_NODE_RANDOM: return use_random_state(with, first, second == output ? NULL : second, output);
    default: return backend->transfer(output, first);
  }
}

static void fetch_two_lines(const void *address) {
  __builtin_prefetch(address);
  __builtin_prefetch((const char *)address + TN_CACHE_LINE);
}

// Where the data outgrows the caches, each run finds the graph itself gone from them. So each link of the chain from a
// node to its operands is fetched one step before the next.
static void fetch_ahead(tn_node *const *nodes, int32_t left, const tn_run_memory *memory) {
  if (left <= 4) return;
  fetch_two_lines(nodes[4]);
  __builtin_prefetch(nodes[3]->inputs);
  fetch_two_lines(nodes[3]->output);
  fetch_two_lines(nodes[3]->fused ? (const void *)nodes[3]->fused : nodes[3]->instructions);
  __builtin_prefetch(nodes[2]->output->buffer);
  for (int i = 0; i < nodes[2]->input_count; i++) fetch_two_lines(nodes[2]->inputs[i]);
  for (int i = 0; i < nodes[1]->input_count; i++) {
    __builtin_prefetch(nodes[1]->inputs[i]->buffer);
    __builtin_prefetch(memory->addresses[nodes[1]->inputs[i]->slot]);
  }
}

tensor_status tn_take_steps(tn_node *const *nodes, int32_t count, const tn_run_memory *memory) {
  for (int32_t index = 0, length; index < count; index += length) {
    fetch_ahead(nodes + index, count - index, memory);
    length = tn_step_length(nodes + index, count - index);
    TN_TRY(length > 1 ? run_batch(nodes + index, length, memory) : take_step(nodes[index], memory));
  }
  return TENSOR_OK;
}
