#include "backends/cudnn/nccl.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>

#include "backends/worker/communicator.hpp"

namespace dnnsweep::cudnn {
namespace {

// From nccl.h, which the build does not need.
struct UniqueId {
  std::array<char, 128> bytes;
};
constexpr int float32_type = 7, sum_operation = 0;

void* nccl_library() {
  const char* chosen = std::getenv("DNNSWEEP_NCCL");
  static void* const library = dlopen(chosen ? chosen : "libnccl.so.2", RTLD_LAZY);
  return library;
}

template <class Result, class... Arguments>
Result invoke(const char* name, Arguments... arguments) {
  void* function = nccl_library() ? dlsym(nccl_library(), name) : nullptr;
  if (!function) throw CaseError(Status::unsupported, fmt::format("NCCL's {} cannot be loaded", name));
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  if (const int status = invoke<int>(name, arguments...); status != 0) {
    throw CaseError(Status::failed, fmt::format("{}: {}; NCCL_DEBUG=WARN gives the cause", name,
                                                invoke<const char*>("ncclGetErrorString", status)));
  }
}

}  // namespace

void require_nccl() {
  if (nccl_library()) return;
  throw CaseError(Status::unsupported,
                  "several ranks need NCCL; set DNNSWEEP_NCCL to the path of libnccl.so.2, or run "
                  "scripts/setup.sh --cuda");
}

const Nccl& Nccl::of_all_ranks() {
  static const Nccl nccl;
  return nccl;
}

Nccl::Nccl() {
  Communicator& ranks = communicator();
  UniqueId id{};
  if (ranks.rank() == 0) call("ncclGetUniqueId", &id);
  ranks.broadcast({id.bytes.begin(), id.bytes.end()}).copy(id.bytes.data(), id.bytes.size());
  call("ncclCommInitRank", &communicator_, ranks.size(), id, ranks.rank());
}

std::string Nccl::library() const {
  int version = 0;
  call("ncclGetVersion", &version);
  return fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

void Nccl::sum(std::span<const Buffer> buffers, cudaStream_t stream) const {
  call("ncclGroupStart");
  for (const Buffer& each : buffers) {
    call("ncclAllReduce", each.data<const void>(), each.data(), static_cast<std::size_t>(each.bytes() / 4),
         float32_type, sum_operation, communicator_, stream);
  }
  call("ncclGroupEnd");
}

}  // namespace dnnsweep::cudnn
