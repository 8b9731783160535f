#include "core/tape/recording.h"

#include "core/base/memory.h"
#include "core/base/serial.h"

static _Thread_local tn_recording own;

tn_recording *tn_recording_state(void) { return &own; }

static void close_all(void) {
  while (own.innermost) tn_tape_close(own.innermost);
}

tn_tape *tn_tape_open(void) {
  tn_tape *tape = tn_allocate(sizeof *tape);
  if (!tape) return NULL;
  *tape = (tn_tape){.outer = own.innermost, .id = tn_new_serial()};
  tn_at_thread_exit(&own.exit_hook, close_all);
  return own.innermost = tape;
}

tn_tape *tn_tape_find(uint64_t id) {
  tn_tape *tape = own.innermost;
  while (tape && tape->id != id) tape = tape->outer;
  return tape;
}

void tn_tape_close(tn_tape *tape) {
  tn_tape **link = &own.innermost;
  while (*link != tape) link = &(*link)->outer;
  *link = tape->outer;
  tn_free(tape, sizeof *tape);
}
