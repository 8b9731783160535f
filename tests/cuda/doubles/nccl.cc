// NCCL among the processes of one machine. Each collective leaves this rank's values in a file, and reads the others'.
// TENUTO_DOUBLE_NCCL_FOLDER is where. Without it every rank is taken to be on the same GPU, which NCCL refuses.
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "backends/cuda/nccl/api.h"
#include "tests/cuda/doubles/services.h"

struct ncclComm {  // NOLINT(readability-identifier-naming)
  std::string prefix;
  CUcontext context;
  int rank, size;
  int calls = 0;
};

namespace {

constexpr int kUnhandledCudaError = 1, kInvalidArgument = 4, kInvalidUsage = 5;

using Bytes = std::vector<char>;

size_t bytes_of(int type) { return type == ncclUint8 ? 1 : type == ncclFloat32 ? 4 : 8; }

std::vector<Bytes> swap_values(const ncclComm &ranks, const std::string &name, const void *own, size_t bytes) {
  auto path = [&](int rank) { return ranks.prefix + name + "-" + std::to_string(rank); };
  std::ofstream(path(ranks.rank) + ".part").write(static_cast<const char *>(own), static_cast<std::streamsize>(bytes));
  std::filesystem::rename(path(ranks.rank) + ".part", path(ranks.rank));
  std::vector<Bytes> all(ranks.size, Bytes(bytes));
  for (int rank = 0; rank < ranks.size; rank++) {
    while (!std::filesystem::exists(path(rank))) usleep(200);
    std::ifstream(path(rank)).read(all[rank].data(), static_cast<std::streamsize>(bytes));
  }
  return all;
}

// Ranks whose calls differ look for different files, and hang as they would.
template <typename Combine>
int submit(ncclComm *ranks, CUstream stream, const char *kind, const void *from, size_t bytes, void *to,
           size_t to_bytes, Combine combine) {
  if (!ranks || !from || !to) return kInvalidArgument;
  std::string name = "-" + std::to_string(ranks->calls++) + "-" + kind + "-" + std::to_string(bytes);
  auto task = [=] {
    if (!doubles::reach(ranks->context, reinterpret_cast<uintptr_t>(from), bytes) ||
        !doubles::reach(ranks->context, reinterpret_cast<uintptr_t>(to), to_bytes)) {
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    combine(swap_values(*ranks, name, from, bytes));
    return CUDA_SUCCESS;
  };
  return doubles::submit(stream, task) == CUDA_SUCCESS ? 0 : kUnhandledCudaError;
}

template <typename T>
void add_up(const std::vector<Bytes> &all, void *to, size_t count) {
  for (size_t i = 0; i < count; i++) {
    T sum = 0;
    for (const Bytes &each : all) sum += reinterpret_cast<const T *>(each.data())[i];
    static_cast<T *>(to)[i] = sum;
  }
}

}  // namespace

const char *ncclGetErrorString(int result) { return result == kInvalidUsage ? "invalid usage" : "an error"; }

int ncclGetUniqueId(ncclUniqueId *id) {
  snprintf(id->internal, sizeof id->internal, "job%d", getpid());
  return 0;
}

int ncclCommInitRank(ncclComm_t *ranks, int size, ncclUniqueId id, int rank) {
  CUcontext context = nullptr;
  if (cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context) return kUnhandledCudaError;
  if (rank < 0 || rank >= size || strncmp(id.internal, "job", 3) != 0) return kInvalidArgument;
  const char *folder = getenv("TENUTO_DOUBLE_NCCL_FOLDER");
  if (!folder) return kInvalidUsage;
  *ranks = new ncclComm{std::string(folder) + "/" + id.internal, context, rank, size};
  return 0;
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int operation, ncclComm_t ranks,
                  CUstream stream) {
  if (operation != ncclSum || (type != ncclFloat32 && type != ncclFloat64 && type != ncclInt64))
    return kInvalidArgument;
  const size_t bytes = count * bytes_of(type);
  return submit(ranks, stream, "sum", from, bytes, to, bytes, [=](const std::vector<Bytes> &all) {
    (type == ncclFloat32 ? add_up<float> : type == ncclFloat64 ? add_up<double> : add_up<uint64_t>)(all, to, count);
  });
}

int ncclBroadcast(const void *from, void *to, size_t count, int type, int root, ncclComm_t ranks, CUstream stream) {
  if (!ranks || root < 0 || root >= ranks->size) return kInvalidArgument;
  const size_t bytes = count * bytes_of(type);
  return submit(ranks, stream, "broadcast", from, bytes, to, bytes,
                [=](const std::vector<Bytes> &all) { memcpy(to, all[root].data(), bytes); });
}

int ncclAllGather(const void *from, void *to, size_t count, int type, ncclComm_t ranks, CUstream stream) {
  if (!ranks) return kInvalidArgument;
  const size_t bytes = count * bytes_of(type);
  return submit(ranks, stream, "gather", from, bytes, to, bytes * ranks->size, [=](const std::vector<Bytes> &all) {
    for (size_t rank = 0; rank < all.size(); rank++)
      memcpy(static_cast<char *>(to) + rank * bytes, all[rank].data(), bytes);
  });
}
