// Loads whichever MPI the launcher belongs to. MPI's libraries have one of three binary interfaces: Open MPI's, MPICH's
// (which Intel's, Cray's and MVAPICH share), or the standard one of MPI 5. So the plug-in needs no header of theirs,
// and one build serves them all.
#ifndef TENUTO_BACKENDS_MPI_LIBRARY_H
#define TENUTO_BACKENDS_MPI_LIBRARY_H

#include <stdint.h>

#include "core/base/error.h"

// An int in MPICH and an address in the others. Little-endian 64-bit calling conventions pass both alike.
typedef intptr_t tn_mpi_handle;

enum { TN_MPI_MAX_ERROR_STRING = 1024 };

// clang-format off
#define TN_MPI_FUNCTIONS(each) \
  each(Initialized, int *) each(Finalized, int *) each(Init_thread, int *, char ***, int, int *) each(Finalize, void) \
  each(Query_thread, int *) each(Error_string, int, char *, int *) each(Comm_dup, tn_mpi_handle, tn_mpi_handle *) \
  each(Comm_set_errhandler, tn_mpi_handle, tn_mpi_handle) each(Comm_rank, tn_mpi_handle, int *) \
  each(Comm_size, tn_mpi_handle, int *) each(Bcast, void *, int, tn_mpi_handle, int, tn_mpi_handle) \
  each(Allreduce, intptr_t, void *, int, tn_mpi_handle, tn_mpi_handle, tn_mpi_handle) \
  each(Allgather, intptr_t, int, tn_mpi_handle, void *, int, tn_mpi_handle, tn_mpi_handle) \
  each(Iallreduce, intptr_t, void *, int, tn_mpi_handle, tn_mpi_handle, tn_mpi_handle, tn_mpi_handle *) \
  each(Test, tn_mpi_handle *, int *, void *) each(Wait, tn_mpi_handle *, void *)
// clang-format on

typedef struct {
#define TN_MPI_MEMBER(name, ...) int (*name)(__VA_ARGS__);
  TN_MPI_FUNCTIONS(TN_MPI_MEMBER)
  tn_mpi_handle world, errors_return, sum, byte, float32, float64, int64;
  intptr_t in_place;
  int thread_serialized;
} tn_mpi_library;

extern tn_mpi_library tn_mpi;

tensor_status tn_load_mpi(tn_mpi_library *mpi);

tensor_status tn_mpi_status(const char *function, int code);

#define TN_MPI(function, ...) tn_mpi_status(#function, tn_mpi.function(__VA_ARGS__))

#endif
