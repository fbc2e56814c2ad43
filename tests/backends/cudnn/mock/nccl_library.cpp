// The mock's libnccl.so.2. It checks the arguments, and leaves the work to the program that loaded it.
#include <array>
#include <cstddef>

namespace {

struct UniqueId {
  std::array<char, 128> bytes;
};
constexpr UniqueId the_id{{"an id that only rank 0 is given"}};
constexpr int invalid_argument = 4, float32_type = 7, sum_operation = 0;

int communicator = 0;
int groups = 0;
bool in_group = false;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NCCL's names
extern "C" {

int dnnsweep_mock_all_reduce(float* values, std::size_t count, void* stream, int group);

const char* ncclGetErrorString(int /*status*/) { return "invalid argument"; }

int ncclGetVersion(int* version) {
  *version = 22803;
  return 0;
}

int ncclGetUniqueId(UniqueId* id) {
  *id = the_id;
  return 0;
}

int ncclCommInitRank(void** made, int ranks, UniqueId id, int rank) {
  *made = &communicator;
  return id.bytes == the_id.bytes && rank >= 0 && rank < ranks ? 0 : invalid_argument;
}

int ncclGroupStart() {
  ++groups;
  in_group = true;
  return 0;
}

int ncclGroupEnd() {
  in_group = false;
  return 0;
}

int ncclAllReduce(const void* from, void* to, std::size_t count, int type, int operation, void* used,
                  void* stream) {
  if (!in_group || from != to || type != float32_type || operation != sum_operation || used != &communicator)
    return invalid_argument;
  return dnnsweep_mock_all_reduce(static_cast<float*>(to), count, stream, groups);
}
}
// NOLINTEND(readability-identifier-naming)
