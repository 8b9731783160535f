// Makes, keeps and chooses handles. Whatever is kept may have gone stale since.
#include <stdlib.h>
#include <string.h>

#include "tests/hardening/arguments.h"

enum { MOST_KEPT = 1 << 16, RECENT = 6 };

static struct {
  int count;
  void *handles[MOST_KEPT];
} kept[HANDLE_KINDS];

// ---- New ones ----

// Sizes are mostly 2, and values 0 and 1, so that operands fit each other and serve as positions.
static tensor_t *filled(const int64_t *shape, int rank, int64_t count, tensor_dtype_t dtype) {
  uint8_t values[MOST_ELEMENTS];
  for (int64_t i = 0; i < count; i++) values[i] = i % 3 != 1;
  return tensor_from_buffer(TENSOR_U8, values, (size_t)count, shape, rank, dtype, TENSOR_CPU);
}

static tensor_t *plain_tensor(void) {
  int64_t shape[TENSOR_MAX_RANK], count = 1;
  int rank = choose(2) ? choose(4) : now->usual_rank;
  if (is_wild()) rank = TENSOR_MAX_RANK - choose(3);
  for (int axis = rank; axis--; count *= shape[axis]) {
    shape[axis] = rank - axis > 5 || count > 64 ? 1 : choose(4) < 3 ? 2 : ONE_OF(int, 1, 3, 4, 32, 1, 0, 17);
  }
  if (rank > 1 && is_wild()) {
    shape[choose(rank)] = any_int64();
    shape[choose(rank)] = count = 0;
  }
  return filled(shape, rank, count, any_dtype()) ?: filled(shape, rank, count, TENSOR_F32);
}

static tensor_t *new_number(void) {
  return choose(2) ? tensor_scalar_f64(any_double()) : tensor_scalar_i64(any_int64());
}

static void fill_with_a_number(tensor_t *tensor) {
  tensor_t *value = new_number();
  tensor_copy_into(tensor, value);
  tensor_release(value);
}

// These make bools that are neither 0 nor 1, too.
static void fill_with_bytes(tensor_t *tensor) {
  int64_t bytes = tensor_count(tensor) * tensor_dtype_bytes(tensor_dtype(tensor));
  uint8_t *buffer = any_array(bytes, 1), first = (uint8_t)choose(256), step = (uint8_t)choose(256);
  for (int64_t i = 0; buffer && i < bytes; i++) buffer[i] = (uint8_t)(first + step * i);
  tensor_write(tensor, buffer, (size_t)bytes);
}

static tensor_t *view_of(tensor_t *base) {
  switch (choose(8)) {
    case 4: return tensor_permute_dims(base, NULL, TENSOR_ALL_AXES);
    case 5: return tensor_flip(base, NULL, TENSOR_ALL_AXES);
    case 6: return tensor_conj_view(base);
    case 7: return tensor_broadcast_to(base, (int64_t[]){2, 2, 2}, 3);
    default: return NULL;
  }
}

static tensor_t *new_tensor(void) {
  if (choose(8) == 7) return new_number();
  tensor_t *base = plain_tensor();
  if (is_wild()) (choose(2) ? fill_with_a_number : fill_with_bytes)(base);
  if (choose(3) == 2) tensor_set_requires_grad(base, true);
  tensor_t *view = view_of(base);
  if (view) tensor_release(base);
  return view ?: base;
}

static tensor_graph_t *new_graph(void) {
  tensor_t *like = latest_handle(TENSORS);
  if (tensor_graph_begin() != TENSOR_OK) return NULL;
  tensor_t *input = tensor_graph_input(like), *output = tensor_multiply(input, input);
  tensor_graph_t *graph = tensor_graph_end((const tensor_t *[]){output}, 1);
  tensor_release(input);
  tensor_release(output);
  return graph;
}

static tensor_function_t *new_function(void) {
  tensor_function_t *function = tensor_compile(any_body, 2);
  if (!now->outer && choose(2)) tensor_call(function, NULL, 0, NULL, 0, NULL, 0);
  return function;
}

static tensor_optimizer_t *new_optimizer(void) {
  tensor_optimizer_t *optimizer =
      tensor_optimizer_create(ONE_OF(const char *, "sgd", "adam", "adamw", "rmsprop", "lbfgs", "custom"));
  tensor_t *parameter = new_tensor(), *grad = tensor_ones_like(parameter, TENSOR_DEFAULT_DTYPE, TENSOR_CPU);
  tensor_set_grad(parameter, grad);
  tensor_optimizer_add_group(optimizer, (const tensor_t *[]){parameter}, 1);
  tensor_schedule_cosine(optimizer, 3, 0);
  tensor_t *zero = tensor_scalar_f64(0);
  choose(2) ? tensor_schedule_custom(optimizer) : tensor_schedule_plateau(optimizer, NULL, 0.5, 0, 0, NULL, 0, zero, 0);
  tensor_release(zero);
  keep_handle(TENSORS, grad);
  keep_handle(TENSORS, parameter);
  return optimizer;
}

static tensor_file_t *new_file(void) {
  tensor_file_t *file = tensor_file_new();
  tensor_file_add(file, "a", latest_handle(TENSORS));
  if (choose(2) == 0) return file;
  tensor_t *number = new_number();
  tensor_file_set_text(file, tensor_file_set_list(file, tensor_file_add_key(file, "a"), 1), "text", 4);
  tensor_file_set_numbers(file, tensor_file_add_key(file, "b"), number, true);
  tensor_release(number);
  return file;
}

static tensor_module_t *new_module(void) {
  tensor_module_t *module = tensor_module_create();
  tensor_module_set_tensor(module, "a", latest_handle(TENSORS), TENSOR_PARAMETERS);
  if (choose(2)) tensor_module_set_tensor(module, "b.a", latest_handle(TENSORS), TENSOR_BUFFERS);
  return module;
}

static tensor_batches_t *new_batches(void) {
  tensor_t *examples = filled((int64_t[]){3}, 1, 3, TENSOR_F32);
  tensor_batches_t *batches = tensor_batches_create((const tensor_t *[]){examples}, 1, 2, choose(2), 0, false, 0, 1);
  tensor_release(examples);
  return batches;
}

static tensor_profile_t *new_profile(void) {
  tensor_profile_t *profile = tensor_profile_start();
  tensor_release(filled((int64_t[]){3}, 1, 3, TENSOR_F32));
  if (profile) tensor_profile_stop(profile);
  return profile;
}

static tensor_hook_t *new_hook(void) {
  tensor_t *leaf = filled((int64_t[]){3}, 1, 3, TENSOR_F32);
  tensor_set_requires_grad(leaf, true);
  tensor_hook_t *hook = tensor_register_hook(leaf, any_backward, NULL, NULL, 0);
  keep_handle(TENSORS, leaf);
  return hook;
}

static tensor_generation_t *new_generation(void) {
  tensor_generation_t *generation = tensor_generation_new(latest_handle(LANGUAGE_MODELS));
  tensor_generation_set(generation, "max_tokens", 3);
  for (int count = choose(3); count < 3; count++) tensor_generation_add_text(generation, "a cat", 5);
  return generation;
}

static void *new_handle(handle_kind kind) {
  switch (kind) {
    case TENSORS: return new_tensor();
    case SCOPES: return tensor_scope_open();
    case TAPES: return tape_open();
    case GRAPHS: return new_graph();
    case FUNCTIONS: return new_function();
    case OPTIMIZERS: return new_optimizer();
    case SCALERS: return tensor_scaler_create(4, 2, 0.5, 2);
    case GENERATORS: return tensor_generator_create();
    case MODULES: return new_module();
    case BATCHES: return new_batches();
    case HOOKS: return new_hook();
    case PROFILES: return new_profile();
    case TOKENIZERS: return tensor_tokenizer_load(model_folder());
    case EMBEDDERS: return tensor_embedder_load(model_folder(), TENSOR_CPU, TENSOR_DEFAULT_DTYPE);
    case MODELS: return tensor_model_load(model_folder(), "", TENSOR_CPU, TENSOR_DEFAULT_DTYPE);
    case LANGUAGE_MODELS:
      return tensor_language_model_load(language_model_folder(), TENSOR_CPU, TENSOR_DEFAULT_DTYPE, TENSOR_F16, 0);
    case GENERATIONS: return new_generation();
    case OBJECTS: return tensor_compile(any_body, 1);
    default: return new_file();
  }
}

// ---- Keeping ----

static void release(handle_kind kind, void *handle) {
  switch (kind) {
    case TENSORS: tensor_release(handle); break;
    case SCOPES: tensor_scope_close(handle); break;
    case TAPES: tape_close(handle); break;
    default: tensor_object_release(handle); break;
  }
}

// An empty tensor is small, whatever its other sizes.
static bool is_large(const tensor_t *tensor) {
  int64_t sizes[TENSOR_MAX_RANK], strides[TENSOR_MAX_RANK], count = tensor_count(tensor), reach = 0;
  for (int axis = count > 0 ? tensor_layout(tensor, sizes, strides, TENSOR_MAX_RANK) : 0; axis--;) {
    if (sizes[axis] > 1) reach += (sizes[axis] - 1) * llabs(strides[axis]);
  }
  return count > MOST_ELEMENTS || reach >= MOST_ELEMENTS;
}

void keep_handle(handle_kind kind, void *handle) {
  if (!handle || handle == tensor_none()) return;
  if (kind == TENSORS && is_large(handle)) {
    tensor_release(handle);
  } else {
    if (kept[kind].count == MOST_KEPT) abort();
    kept[kind].handles[kept[kind].count++] = handle;
  }
}

void release_a_tensor(void) {
  int i = kept[TENSORS].count - 1 - choose(RECENT);
  if (i < 0) return;
  void **handles = kept[TENSORS].handles, *chosen = handles[i];
  memmove(handles + i, handles + i + 1, (size_t)(--kept[TENSORS].count - i) * sizeof *handles);
  tensor_release(chosen);
}

// Scopes, tapes and the building of a graph are left for the end of the thread.
void release_all_handles(void) {
  for (handle_kind kind = 0; kind < HANDLE_KINDS; kind++) {
    while (kept[kind].count) {
      void *handle = kept[kind].handles[--kept[kind].count];
      if (kind != SCOPES && kind != TAPES) release(kind, handle);
    }
  }
}

// ---- Choosing ----

static void *recent_handle(handle_kind kind, int age) {
  if (age >= kept[kind].count) keep_handle(kind, new_handle(kind)), age = 0;
  return kept[kind].count ? kept[kind].handles[kept[kind].count - 1 - age] : NULL;
}

void *latest_handle(handle_kind kind) { return recent_handle(kind, 0); }

static void *bad_handle(handle_kind kind) {
  switch (choose(4)) {
    case 0: return NULL;
    case 1:
      return latest_handle(kind == OBJECTS ? (handle_kind)choose(GRAPHS) : (kind + 1 + choose(OBJECTS - 1)) % OBJECTS);
    case 2: return (void *)ONE_OF(uintptr_t, (uintptr_t)kept, 2, 4, 5, UINTPTR_MAX, UINTPTR_MAX - 2);  // NOLINT
    default: {
      void *stale = new_handle(kind);
      release(kind, stale);
      return stale;
    }
  }
}

static tensor_t *as_operand(tensor_t *tensor) {
  if (now->watched_count < MOST_WATCHED) now->watched[now->watched_count++].handle = tensor;
  now->last_operand = tensor;
  return tensor;
}

void *any_handle(handle_kind kind) {
  if (is_wild() && choose(2)) {
    void *bad = bad_handle(kind);
    now->has_bad_handle |= bad != NULL;
    return bad;
  }
  if (kind != TENSORS) return recent_handle(kind, choose(8) == 7);
  if (is_wild() && choose(2)) return tensor_none();
  return as_operand(recent_handle(kind, choose(2) ? choose(RECENT) : MOST_KEPT));
}

tensor_t *usual_tensor(tensor_dtype_t dtype) {
  int rank = choose(8) == 7 ? choose(4) : now->usual_rank;
  tensor_t *tensor = filled((int64_t[]){2, 2, 2, 2, 2}, rank, 1 << rank, dtype);
  if (choose(2)) tensor_set_requires_grad(tensor, true);
  keep_handle(TENSORS, tensor);
  return as_operand(tensor);
}
