// A graph is the list of the primitives that a backend was asked for, over buffers that stand for storages. Operations,
// views, writes and backward passes have all come down to those by the time that it sees them.
#ifndef TENUTO_CORE_GRAPH_NODES_H
#define TENUTO_CORE_GRAPH_NODES_H

#include "core/base/arena.h"
#include "core/kernels/fused.h"

enum { TN_NEVER = INT32_MAX, TN_NO_SLOT = -1 };

// A write to the whole of a storage starts a new buffer, so most buffers are written once.
typedef struct tn_buffer {
  struct tn_buffer *earlier;  // in the list of all
  int64_t count;              // of elements
  int32_t number;             // for printing
  tensor_device_t device;
  tn_dtype dtype;
  bool is_backward;  // it was made by the pass that gives the graph's own gradient
  bool is_used;      // by a node, so far
  bool is_changed;   // by a write other than that of its producer

  // A buffer that each run is given: which of the graph's sources it is, or -1, and the offset of that tensor in it.
  int32_t source;
  int64_t origin;
  struct tn_node *producer;  // which writes all of it, or NULL

  // For whichever schedule is being made.
  struct {
    bool is_given, is_result, is_live;
    int32_t reads, next_write, first_write, tried_by, slot;
    int32_t later_reads;  // those by the nodes that row_fusion.c has passed
    struct tn_buffer *same_as;
  } pass;
} tn_buffer;

// Some elements of a buffer. In the arena it has room for its own axes only.
typedef struct {
  tn_buffer *buffer;
  int32_t until;  // for an input, the node that next writes to the buffer: until then, reading it gives the same
  int32_t slot;
  bool is_row_major;
  tn_layout layout;
} tn_place;

typedef enum __attribute__((packed)) {
  TN_NODE_MAP,
  TN_NODE_REDUCE,
  TN_NODE_CONTRACT,
  TN_NODE_SCAN,
  TN_NODE_SORT,
  TN_NODE_SEARCH,
  TN_NODE_GATHER,
  TN_NODE_SCATTER,
  TN_NODE_RANDOM,
  TN_NODE_TRANSFER,
  TN_NODE_EFFECT,
  TN_NODE_FUSED,
} tn_node_kind;

// What a random node does, as its `reduction`. One that draws, or sets a generator's state, has a state as its input.
// One that gets the state has it as its output, and moves on by as many counts as its input says. A second input is the
// generator, which is otherwise the one that the running thread uses.
enum { TN_DRAWS, TN_GETS_STATE, TN_SETS_STATE };

// A primitive's other arguments. Their bytes are compared, so there is no padding.
typedef struct {
  int32_t reduction, axis, precision;
  int32_t flag;  // its one bool
  tn_axis_set axes;
} tn_settings;

// Those of a contraction, likewise.
typedef struct {
  alignas(8) char alpha[TN_LARGEST_ITEM], beta[TN_LARGEST_ITEM];
  uint8_t dtype, has_alpha, has_beta, conjugates[5];
  int16_t depths[TN_GROUP_COUNT];
  struct {
    int64_t size, steps[TN_FACTOR_COUNT];
  } loops[];  // of each group in turn
} tn_product_settings;

// Those of a fused kernel, likewise.
typedef struct {
  uint32_t id, settings_bytes;
  uint32_t inputs, outputs;  // one bit for each operand that is there
  alignas(16) char settings[];
} tn_fused_settings;

// Work that the core does itself and that reaches outside the graph, as an exchange with other processes does. It
// changes one row-major tensor in place, and each run does it, in its order.
typedef struct {
  const char *name;
  tensor_status (*run)(const void *settings, const tn_tensor *values);
  void (*abandon)(void);  // NULL, or what to do when a run fails at any step
} tn_effect;

typedef struct {
  const tn_effect *effect;
  alignas(16) char settings[];
} tn_effect_settings;

// In a node's program, the `op` of a load or a run-time scalar is which input it reads, or this in an epilogue.
enum { TN_OWN_OUTPUT = UINT16_MAX };

typedef struct tn_node {
  tn_node_kind kind;
  bool reads_output;  // it changes its outputs, and does not replace them
  bool is_dead;
  bool is_recomputed;  // to save memory, so it must not be taken for the node that it repeats
  int32_t index;       // in the order in which they run
  int32_t batch;       // what the nodes of one batch of fused calls have in common, or 0
  tn_settings settings;
  const tn_product_settings *product;
  const tn_fused_settings *fused;
  const tn_effect_settings *effect;
  union {
    tn_place *output;  // the first
    tn_place *outputs[TN_MAX_FUSED_OUTPUTS];
  };
  tn_place **inputs;  // those of its primitive, and then those of its program
  int input_count, output_count;

  // What a map writes, a reduction reduces, or a contraction makes of its sums. Its loads have this shape.
  const tn_layout *shape;
  tn_instruction *instructions;
  int length, cost;
} tn_node;

static inline int64_t tn_buffer_bytes(const tn_buffer *buffer) { return buffer->count * tn_item_bytes(buffer->dtype); }

// Whether it holds one value, which only this schedule's nodes can see being made.
static inline bool tn_is_value(const tn_buffer *buffer) {
  return buffer->producer && !buffer->is_changed && !buffer->pass.is_given;
}

// Whether it has to run even if nothing reads its output. A draw does, so that later ones get the numbers that they
// would without a graph.
static inline bool tn_has_effect(const tn_node *node) { return node->kind == TN_NODE_RANDOM || node->effect; }

static inline bool tn_reads_input(const tn_instruction *instruction) {
  return (instruction->kind == TN_LOAD || instruction->kind == TN_RUNTIME_SCALAR) && instruction->op != TN_OWN_OUTPUT;
}

// NULL with the error set.
tn_place *tn_place_new(tn_arena *arena, tn_buffer *buffer, const tn_layout *layout);

// Whether each position of the one has the same offset in the other.
bool tn_same_elements(const tn_layout *a, const tn_layout *b);

bool tn_same_place(const tn_place *a, const tn_place *b);

size_t tn_product_settings_bytes(const int16_t *depths);

// A tensor over memory that someone else holds, for the length of one primitive.
typedef struct {
  tn_storage storage;
  tn_tensor tensor;
} tn_stack_tensor;
tn_tensor *tn_tensor_at(tn_stack_tensor *temporary, char *memory, const tn_place *place);

#endif
