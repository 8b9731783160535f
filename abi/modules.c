// Entry points for the tree of modules.
#include "abi/modules.h"

#include <string.h>

#include "abi/objects.h"
#include "core/dispatch/temporaries.h"

static void release_module(const tn_memory *memory) { tn_module_release(memory->context); }

tensor_module_t *tn_hand_out_module(const char *operation, tn_module *module) {
  return tn_hand_out_object(operation, module, release_module);
}

// The tensors are held, since a release callback may take them from the module.
static tensor_status list_state(tn_module_use *self, int32_t kinds) {
  if (kinds & ~(TN_ANY_TENSOR | TENSOR_MODULES | TENSOR_EVERY_KEY)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "%d is no sum of kinds of parts", kinds);
  }
  TN_TRY(tn_module_list(self->module, kinds, &self->listing));
  size_t count = self->listing.entries.count;
  const char **names = tn_arena_take(&self->listing.keys, (count + 1) * sizeof *names);
  tn_tensor **tensors = names ? tn_arena_take(&self->listing.keys, (count + 1) * sizeof(tn_tensor *)) : NULL;
  if (!tensors) return TENSOR_ERROR_MEMORY;
  for (size_t i = 0; i < count; i++) {
    const tn_keyed *each = tn_keyed_at(&self->listing, i);
    names[i] = each->key;
    if (each->part->kind == TENSOR_MODULES) continue;
    if (!(tensors[i] = tn_temporary(tn_retain(each->part->tensor)))) return TENSOR_ERROR_MEMORY;
  }
  self->state = (tn_state){names, {tensors, (int32_t)count}};
  return TENSOR_OK;
}

tn_module_use tn_use_module(const char *operation, const tensor_module_t *handle, int32_t kinds) {
  tn_module_use self = {.lists = tn_lists_open(operation)};
  self.module = tn_object_of(operation, handle, release_module);
  if (self.module && kinds && tn_finish(operation, list_state(&self, kinds)) != TENSOR_OK) self.module = NULL;
  return self;
}

tensor_status tn_end_module_use(tn_module_use *self, tensor_status status) {
  tn_listing_free(&self->listing);
  tn_lists_close(&self->lists);
  return status;
}

// Ends a use, after some work on its module if it has one.
#define FINISH(self, work) \
  tn_end_module_use(&(self), (self).module ? tn_finish((self).lists.operation, work) : tn_failure())

static tn_module_use use_at(const char *operation, const tensor_module_t *handle, const char *key) {
  tn_module_use self = tn_use_module(operation, handle, 0);
  if (self.module && !tn_take_text("key", key)) tn_blame(operation), self.module = NULL;
  return self;
}

tensor_module_t *tensor_module_create(void) { return tn_hand_out_module("module_create", tn_module_new()); }

tensor_status tensor_module_release(tensor_module_t *module) {
  return tn_release_object("module_release", module, release_module);
}

int64_t tensor_module_id(const tensor_module_t *module) {
  tn_module_use self = tn_use_module("module_id", module, 0);
  int64_t id = self.module ? (int64_t)self.module->id : -1;
  return FINISH(self, TENSOR_OK), id;
}

// ---- One part ----

static tensor_status set_tensor(tn_module *module, const char *key, tn_tensor *tensor, int32_t kind) {
  if (kind != TENSOR_PARAMETERS && kind != TENSOR_BUFFERS && kind != TENSOR_UNSAVED_BUFFERS) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "%d is no kind of tensor", kind);
  }
  if (tensor->is_number) return tn_fail(TENSOR_ERROR_DTYPE, "a part cannot be a plain number");
  return tn_module_set(module, key, (tn_part){.kind = kind, .tensor = tensor});
}

tensor_status tensor_module_set_tensor(tensor_module_t *module, const char *key, const tensor_t *t, int32_t kind) {
  tn_tensor *tensor = tn_real_operand("module_set_tensor", t);
  if (!tensor) return tn_failure();
  tn_module_use self = use_at("module_set_tensor", module, key);
  return FINISH(self, set_tensor(self.module, key, tensor, kind));
}

tensor_status tensor_module_set_child(tensor_module_t *module, const char *key, const tensor_module_t *child) {
  tn_module_use self = use_at("module_set_child", module, key);
  tn_module *added = self.module ? tn_object_of(self.lists.operation, child, release_module) : NULL;
  if (!added) self.module = NULL;
  return FINISH(self, tn_module_set(self.module, key, (tn_part){.kind = TENSOR_MODULES, .module = added}));
}

tensor_status tensor_module_remove(tensor_module_t *module, const char *key) {
  tn_module_use self = use_at("module_remove", module, key);
  return FINISH(self, tn_module_remove(self.module, key));
}

// A copy of the part, whose kind is 0 if there is none.
static tensor_status find(const char *operation, const tensor_module_t *module, const char *key, tn_part *found) {
  tn_module_use self = use_at(operation, module, key);
  tn_part *part = NULL;
  TN_TRY(FINISH(self, tn_module_find(self.module, key, &part)));
  *found = part ? *part : (tn_part){0};
  return TENSOR_OK;
}

tensor_t *tensor_module_tensor(const tensor_module_t *module, const char *key) {
  tn_part part;
  if (find("module_tensor", module, key, &part) != TENSOR_OK) return NULL;
  return part.kind & TN_ANY_TENSOR ? tn_hand_out("module_tensor", tn_retain(part.tensor)) : TN_NONE;
}

tensor_module_t *tensor_module_child(const tensor_module_t *module, const char *key) {
  tn_part part;
  if (find("module_child", module, key, &part) != TENSOR_OK) return NULL;
  if (part.kind != TENSOR_MODULES) tn_fail(TENSOR_ERROR_INDEX, "there is no module \"%.200s\"", key);
  tn_module *child = part.kind == TENSOR_MODULES ? tn_module_retain(part.module) : NULL;
  return tn_hand_out_module("module_child", child);
}

static tensor_status mark_optional(tn_module *module, const char *key) {
  tn_part *part;
  TN_TRY(tn_module_find(module, key, &part));
  if (!part) return tn_fail(TENSOR_ERROR_INDEX, "there is no part \"%.200s\"", key);
  part->is_optional = true;
  return TENSOR_OK;
}

tensor_status tensor_module_mark_optional(tensor_module_t *module, const char *key) {
  tn_module_use self = use_at("module_mark_optional", module, key);
  return FINISH(self, mark_optional(self.module, key));
}

// ---- The whole tree ----

int64_t tensor_module_keys(const tensor_module_t *module, int32_t kinds, char *text, size_t capacity) {
  tn_module_use self = tn_use_module("module_keys", module, kinds);
  size_t length = 0, room = text ? capacity : 0;
  for (int32_t i = 0; i < self.state.tensors.length; i++) {
    size_t bytes = strlen(self.state.names[i]) + 1;
    if (length < room) memcpy(text + length, self.state.names[i], bytes < room - length ? bytes : room - length);
    length += bytes;
  }
  if (self.module && room) text[length < room ? length : room - 1] = '\0';
  return FINISH(self, TENSOR_OK) == TENSOR_OK ? (int64_t)length : -1;
}

int64_t tensor_module_tensors(const tensor_module_t *module, int32_t kinds, tensor_t **results, int64_t capacity) {
  tn_module_use self = tn_use_module("module_tensors", module, kinds & ~TENSOR_MODULES);
  int64_t count = self.module ? tn_hand_out_if_room(self.lists.operation, self.state.tensors, results, capacity) : -1;
  return FINISH(self, TENSOR_OK), count;
}

tensor_status tensor_module_train(tensor_module_t *module, bool is_training) {
  tn_module_use self = tn_use_module("module_train", module, 0);
  return FINISH(self, tn_module_train(self.module, is_training));
}

int32_t tensor_module_is_training(const tensor_module_t *module) {
  tn_module_use self = tn_use_module("module_is_training", module, 0);
  bool is_training = self.module && self.module->is_training;
  return FINISH(self, tn_module_watch(self.module)) == TENSOR_OK ? is_training : -1;
}

tensor_status tensor_module_to(tensor_module_t *module, tensor_dtype_t dtype, tensor_device_t new_device) {
  tn_module_use self = tn_use_module("module_to", module, 0);
  tn_dtype known;
  return FINISH(self, tn_take_any_dtype(dtype, &known) ? tn_module_move(self.module, known, new_device) : tn_failure());
}

tensor_status tensor_module_watch(const tensor_module_t *module) {
  tn_module_use self = tn_use_module("module_watch", module, 0);
  return FINISH(self, tn_module_watch(self.module));
}

tensor_status tensor_module_mark_changed(tensor_module_t *module) {
  tn_module_use self = tn_use_module("module_mark_changed", module, 0);
  if (self.module) tn_watched_change(self.module->version);
  return FINISH(self, TENSOR_OK);
}
