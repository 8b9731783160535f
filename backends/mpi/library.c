#include "backends/mpi/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/arithmetic.h"

tn_mpi_library tn_mpi;

tensor_status tn_mpi_status(const char *function, int code) {
  if (code == 0) return TENSOR_OK;
  char cause[TN_MPI_MAX_ERROR_STRING] = "";
  int length;
  tn_mpi.Error_string(code, cause, &length);
  return tn_fail(TENSOR_ERROR_DEVICE, "MPI_%s failed: %.400s", function, cause);
}

// The user's environment names the library, as LD_LIBRARY_PATH would. Open MPI's own plug-ins need to see its symbols.
static void *load(const char *path) {
  return dlopen(path, RTLD_NOW | RTLD_GLOBAL);  // NOLINT(clang-analyzer-optin.taint.GenericTaint)
}

static void *find_loaded(const char *file) { return dlopen(file, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD); }

// An MPI that is installed where the loader does not look has its library in ../lib from its launcher.
static void *open_beside_launcher(const char *file) {
  for (const char *folder = getenv("PATH") ?: ""; *folder; folder += *folder == ':') {
    int length = (int)strcspn(folder, ":");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/mpirun", length, folder);
    bool has_launcher = *folder == '/' && access(path, X_OK) == 0;
    snprintf(path, sizeof path, "%.*s/../lib/%s", length, folder, file);
    void *library = has_launcher ? load(path) : NULL;
    if (library) return library;
    folder += length;
  }
  return NULL;
}

static void *open_library(void) {
  const char *chosen = getenv("TENUTO_MPI_LIBRARY");
  if (chosen) return load(chosen) ?: tn_fail_null(TENSOR_ERROR_DEVICE, "TENUTO_MPI_LIBRARY: %s", dlerror());
  // With the other one's library, every process would take itself for the only rank.
  bool is_open_mpi = getenv("OMPI_COMM_WORLD_SIZE") || !getenv("PMI_RANK");
  const char *file = is_open_mpi ? "libmpi.so.40" : "libmpi.so.12";
  // One that the program has loaded comes first, since two in a process would each start MPI.
  static const char standard[] = "libmpi_abi.so.1";
  void *library = find_loaded(standard) ?: find_loaded(file) ?: open_beside_launcher(file) ?: load(file);
  if (!library && !is_open_mpi) library = load("libmpich.so.12");  // Debian's name
  if (!library) library = open_beside_launcher(standard) ?: load(standard);
  return library
             ?: tn_fail_null(TENSOR_ERROR_DEVICE,
                             "MPI is missing: %s could not be loaded; TENUTO_MPI_LIBRARY can give its path", file);
}

typedef enum { STANDARD, OPEN_MPI, MPICH } binary_interface;

// Both functions may be called before MPI starts. A library that took another's handles would crash.
static tensor_status find_interface(void *library, binary_interface *interface) {
  int (*get_abi_version)(int *, int *) = dlsym(library, "MPI_Abi_get_version");
  int (*get_library_version)(char *, int *) = dlsym(library, "MPI_Get_library_version");
  int major = -1, minor = -1, length;  // -1 is the answer of one that does not have the standard interface
  if (get_abi_version) get_abi_version(&major, &minor);
  if (major > 1) return tn_fail(TENSOR_ERROR_DEVICE, "version %d of MPI's binary interface is not supported", major);
  *interface = major == 1 ? STANDARD : dlsym(library, "ompi_mpi_comm_world") ? OPEN_MPI : MPICH;
  // MPICH's header has programs link to this function, so every library with its interface exports it.
  if (*interface != MPICH || dlsym(library, "MPIR_Dup_fn") || !get_library_version) return TENSOR_OK;
  static char version[8192];
  get_library_version(version, &length);
  return tn_fail(TENSOR_ERROR_DEVICE,
                 "the MPI library \"%.*s\" has neither Open MPI's binary interface, nor MPICH's, nor MPI 5's",
                 (int)tn_smaller((int64_t)strcspn(version, "\n"), 100), version);
}

tensor_status tn_load_mpi(tn_mpi_library *mpi) {
  void *library = open_library();
  if (!library) return tn_failure();
  const char *missing = NULL;
#define FIND(name, ...) \
  if (!(*(void **)&mpi->name = dlsym(library, "MPI_" #name))) missing = "MPI_" #name;
  TN_MPI_FUNCTIONS(FIND)
  if (missing) return tn_fail(TENSOR_ERROR_DEVICE, "the MPI library has no %s", missing);

  binary_interface interface = MPICH;
  TN_TRY(find_interface(library, &interface));
  // A program that is linked to Open MPI has its own copies of the objects, which the global scope finds first.
#define HANDLE(standard, open_mpi, mpich) \
  (interface == STANDARD ? (standard)     \
   : interface == MPICH  ? (mpich)        \
                         : (tn_mpi_handle)dlsym(RTLD_DEFAULT, "ompi_mpi_" open_mpi))
  mpi->world = HANDLE(0x101, "comm_world", 0x44000000);
  mpi->errors_return = HANDLE(0x143, "errors_return", 0x54000001);
  mpi->sum = HANDLE(0x21, "op_sum", 0x58000003);
  mpi->byte = HANDLE(0x247, "byte", 0x4c00010d);
  mpi->float32 = HANDLE(0x210, "float", 0x4c00040a);
  mpi->float64 = HANDLE(0x214, "double", 0x4c00080b);
  mpi->int64 = HANDLE(0x258, "int64_t", 0x4c00083a);
  mpi->in_place = interface == MPICH ? -1 : 1;
  mpi->thread_serialized = interface == STANDARD ? 2048 : 2;
  return TENSOR_OK;
}
