// An entry says where one version of a tensor came from. It is held by that tensor and by later entries, so it lives
// exactly as long as something can still ask for its gradient.
#ifndef TENUTO_CORE_TAPE_ENTRY_H
#define TENUTO_CORE_TAPE_ENTRY_H

#include "core/dispatch/op.h"

typedef enum __attribute__((packed)) {
  TN_ENTRY_LEAF,
  TN_ENTRY_OP,       // a primitive, with an edge for each input, which is NULL unless that needs a gradient
  TN_ENTRY_RESULT,   // one of a primitive's several results, whose number is in `options`; has one edge, to that
  TN_ENTRY_VIEW,     // has an edge to the base, and for a view of a view another to that, with `op` between them
  TN_ENTRY_WRITE,    // the base after a write, whose destination is in `options`
  TN_ENTRY_MISSING,  // the tensor was changed by a write that no tape recorded; has one edge, to what it was before
} tn_entry_kind;

enum { TN_EDGE_BASE, TN_EDGE_PARENT };
enum { TN_EDGE_BEFORE, TN_EDGE_WRITTEN };

enum { TN_REACHED = 1, TN_ASKED_FOR = 2, TN_ADDED_TO = 4 };

// Some of a base's elements.
typedef struct {
  bool flips_conjugation;
  tn_layout layout;
} tn_region;

// The tensor has no history, which could otherwise hold the entry that holds it.
typedef struct tn_saved {
  tn_tensor *tensor;
  uint64_t version;
  struct tn_saved *next, **link;  // if it `is_listed` in its storage, whose lock guards them
  tn_tensor *copy;                // made when the address of its elements was given out, and used from then on
  bool is_listed, keeps_strides, is_copied;
  int32_t position;          // among the inputs, the results and what was kept, in that order
  int32_t result;            // which result it is, or -1
  struct tn_entry *history;  // of anything else that was kept. No pass follows it.
} tn_saved;

// Its lists and its options follow it in one block.
typedef struct tn_entry {
  tn_history history;
  tn_references references;
  struct tn_entry *next_to_free;
  const tn_op *op;
  void *options;
  struct tn_entry **edges;
  struct tn_entry **results;  // where there are several. These only describe them: their real entries hold this one.
  tn_saved *saved;
  int32_t edge_count, result_count, kept_count, saved_count;
  struct tn_recomputation *recomputation;  // which finds its saved values again, if it has dropped them
  size_t bytes;
  int32_t twin;  // its number among the entries of its recomputation
  // Guards its views' entries. A pass may use a view of a leaf while it holds that leaf's other lock.
  tn_spin_lock views_lock;
  tn_entry_kind kind;
  tn_dtype operand_dtype;
  _Atomic(bool) is_watched;        // it has had a hook, or keeps its gradient
  _Atomic(bool) has_merged_views;  // a graph has used a view of this tensor, and gives that use to the tensor itself

  tn_spin_lock lock;   // guards the saved tensors, and the fields from here to `grad`
  bool is_spent;       // a backward pass has freed the saved values
  bool is_frozen;      // a leaf that no longer requires a gradient
  bool was_consulted;  // a leaf whose gradient has been read, set or added to
  uint8_t visits;      // by the passes inside a graph that is being built, to a leaf
  uint64_t owner;      // the id of a leaf, or of another tensor that keeps its gradient, or 0 once that has gone
  struct tn_hook *hooks;
  tn_tensor *grad;

  // The tensor that it describes.
  uint64_t version;
  tensor_device_t device;
  tn_dtype dtype;
  bool is_conjugated;
  tn_layout layout;
} tn_entry;

typedef struct {
  int32_t edges, results, saved;
  size_t options_bytes;
} tn_entry_room;

// An entry with empty lists for the tensor as it is now, or NULL with the error set.
tn_entry *tn_entry_new(tn_entry_kind kind, const tn_tensor *tensor, tn_entry_room room);

// A new entry for one of a primitive's several results, which `tensor` holds.
tn_entry *tn_entry_for_result(tn_entry *primitive, int32_t result, const tn_tensor *tensor);

// A saved result gets a new entry whenever its history is restored. This one stands for all of them.
static inline tn_entry *tn_holder_of(const tn_entry *entry) {
  return entry->kind == TN_ENTRY_RESULT && entry->edge_count ? entry->edges[0]->results[*(int32_t *)entry->options]
                                                             : (tn_entry *)entry;
}

// For messages. A caller's operation has its name as the first of its options.
static inline const char *tn_entry_name(const tn_entry *entry) {
  return entry->op->name ?: *(const char **)entry->options;
}

static inline tn_entry *tn_entry_retain(tn_entry *entry) {
  tn_reference_add(&entry->references);
  return entry;
}

void tn_entry_release(tn_entry *entry);

// Of a tensor that does not follow a base. To use the entry, hold a lock on the storage.
static inline tn_entry *tn_entry_of(const tn_tensor *root) { return (tn_entry *)root->history; }

// Drops the reference that a tensor had, in the middle of an operation.
void tn_forget_history(tn_history *history, const tn_tensor *tensor);

// Makes the entry the history of `root`, in place of any other. Takes over the reference.
void tn_entry_attach(tn_entry *entry, tn_tensor *root);

#endif
