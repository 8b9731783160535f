// An MPI library that aborts where a real one would: for a handle that is not its own, and for a call after its end.
// MOCK_ABI is the version of the standard interface that it reports, and MOCK_SIZE its count of ranks, which all have
// the same values as this one.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming)
enum { WORLD = 0x101, ERRORS_RETURN = 0x143, SUM = 0x21, BYTE = 0x247, FLOAT = 0x210, IN_PLACE = 1, COPY = 0x1000 };
enum { THREAD_SERIALIZED = 2048, REQUEST = 0x2000 };

static bool has_started, has_ended;

static int setting(const char *name) { return (int)strtol(getenv(name) ?: "1", NULL, 10); }

static int require(bool is_valid) {
  if (!is_valid || !has_started || has_ended) abort();
  return 0;
}

int MPI_Abi_get_version(int *major, int *minor) { return *major = setting("MOCK_ABI"), *minor = 0; }
int MPI_Get_library_version(char *text, int *length) { return *length = snprintf(text, 20, "Mock 1.0\nmore"), 0; }
int MPI_Error_string(int code, char *text, int *length) { return *length = snprintf(text, 20, "%d", code), 0; }
int MPI_Initialized(int *answer) { return *answer = has_started, 0; }
int MPI_Finalized(int *answer) { return *answer = has_ended, 0; }

int MPI_Init_thread(void *count, void *arguments, int wanted, int *provided) {
  bool is_first = !has_started;
  has_started = true;
  *provided = wanted;
  return require(is_first && !count && !arguments && wanted == THREAD_SERIALIZED);
}

int MPI_Finalize(void) {
  require(true);
  has_ended = true;
  return 0;
}

int MPI_Comm_dup(intptr_t ranks, intptr_t *copy) { return *copy = COPY, require(ranks == WORLD); }
int MPI_Comm_set_errhandler(intptr_t ranks, intptr_t handler) {
  return require(ranks == COPY && handler == ERRORS_RETURN);
}
int MPI_Comm_rank(intptr_t ranks, int *rank) { return *rank = 0, require(ranks == COPY); }
int MPI_Comm_size(intptr_t ranks, int *size) { return *size = setting("MOCK_SIZE"), require(ranks == COPY); }

int MPI_Bcast(void *data, int count, intptr_t type, int root, intptr_t ranks) {
  return require(data && count && type == BYTE && !root && ranks == COPY);
}

int MPI_Allreduce(intptr_t from, float *values, int count, intptr_t type, intptr_t operation, intptr_t ranks) {
  for (int i = 0; i < count; i++) values[i] *= (float)setting("MOCK_SIZE");
  return require(from == IN_PLACE && type == FLOAT && operation == SUM && ranks == COPY);
}

int MPI_Query_thread(int *provided) { return *provided = THREAD_SERIALIZED, require(true); }

int MPI_Iallreduce(intptr_t from, float *values, int count, intptr_t type, intptr_t operation, intptr_t ranks,
                   intptr_t *request) {
  return *request = REQUEST, MPI_Allreduce(from, values, count, type, operation, ranks);
}

int MPI_Wait(const intptr_t *request, void *status) { return require(*request == REQUEST && status); }
int MPI_Test(const intptr_t *request, int *is_done, void *status) { return *is_done = 1, MPI_Wait(request, status); }

int MPI_Allgather(intptr_t from, int sent, intptr_t sent_type, char *parts, int count, intptr_t type, intptr_t ranks) {
  for (int64_t rank = 1; rank < setting("MOCK_SIZE"); rank++) memcpy(parts + rank * count, parts, (size_t)count);
  return require(from == IN_PLACE && !sent && sent_type == BYTE && type == BYTE && ranks == COPY);
}
// NOLINTEND(readability-identifier-naming)
