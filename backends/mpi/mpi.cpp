// The Communicator on MPI. An MPI error ends all ranks, which is MPI's default.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <numeric>
#include <regex>
#include <stdexcept>
#include <thread>

#include "backends/mpi/shared_memory.hpp"
#include "backends/worker/communicator.hpp"

namespace dnnsweep {
namespace {

using namespace std::chrono_literals;

/// MPI's own waits spin.
void sleep_until_done(MPI_Request request) {
  auto pause = 10us;
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;) {
    std::this_thread::sleep_for(pause);
    pause = std::min<std::chrono::microseconds>(pause + pause / 8, 2ms);
  }
}

/// A queue of all-reduces. MPI advances one only during its own calls, so a thread polls it while the rank
/// computes. That thread shares a core with the computation, so it sleeps between polls.
class Sums {
 public:
  Sums() {
    std::thread([this] { poll_forever(); }).detach();
  }

  void start(std::span<float> values) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(values);
    advance();
    queued_.notify_one();
  }

  void wait() {
    const std::scoped_lock lock(mutex_);
    while (finished_ == 0) advance();
    --finished_;
  }

 private:
  void advance() {
    constexpr std::size_t most_values = 1 << 30;  // a count is an int
    while (!queue_.empty()) {
      std::span<float>& values = queue_.front();
      const std::size_t count = std::min(values.size(), most_values);
      if (request_ == MPI_REQUEST_NULL) {
        MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(count), MPI_FLOAT, MPI_SUM,
                       MPI_COMM_WORLD, &request_);
      }
      int done = 0;
      MPI_Test(&request_, &done, MPI_STATUS_IGNORE);
      if (done == 0) return;
      values = values.subspan(count);
      if (!values.empty()) continue;
      queue_.pop_front();
      ++finished_;
    }
  }

  [[noreturn]] void poll_forever() {
    constexpr auto interval = 200us;
    for (;;) {
      std::unique_lock lock(mutex_);
      queued_.wait(lock, [&] { return !queue_.empty(); });
      advance();
      lock.unlock();
      std::this_thread::sleep_for(interval);
    }
  }

  std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<std::span<float>> queue_;
  MPI_Request request_ = MPI_REQUEST_NULL;  // of the first in the queue
  int finished_ = 0;                        // and not yet waited for
};

class Mpi final : public Communicator {
 public:
  Mpi() {
    const SharedMemoryCleaner cleaner;
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    if (provided < MPI_THREAD_SERIALIZED) throw std::runtime_error("this MPI lacks MPI_THREAD_SERIALIZED");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    // After an exchange between all pairs and a barrier, every rank has mapped the shared memory of the
    // others.
    std::vector<char> sent(size_), received(size_);
    MPI_Alltoall(sent.data(), 1, MPI_CHAR, received.data(), 1, MPI_CHAR, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::string library() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string all = text.data();  // such as "MPICH Version:\t5.0.2\n..." or "Open MPI v5.0.8, ..."
    return std::regex_replace(all.substr(0, all.find_first_of(",\n")), std::regex(R"(\s+(Version\s*:\s*)?)"),
                              " ");
  }

  std::string broadcast(std::string bytes) override {
    auto size = static_cast<int>(bytes.size());
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
    sleep_until_done(request);
    bytes.resize(size);
    MPI_Bcast(bytes.data(), size, MPI_BYTE, 0, MPI_COMM_WORLD);
    return bytes;
  }

  std::vector<std::string> gather(const std::string& bytes) override {
    const auto size = static_cast<int>(bytes.size());
    std::vector<int> sizes(size_), offsets(size_);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD, &request);
    sleep_until_done(request);
    std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), 0);
    std::string all(rank_ == 0 ? offsets.back() + sizes.back() : 0, '\0');
    MPI_Gatherv(bytes.data(), size, MPI_BYTE, all.data(), sizes.data(), offsets.data(), MPI_BYTE, 0,
                MPI_COMM_WORLD);
    std::vector<std::string> parts;
    for (int each = 0; rank_ == 0 && each < size_; ++each)
      parts.push_back(all.substr(offsets[each], sizes[each]));
    return parts;
  }

  void barrier() override { MPI_Barrier(MPI_COMM_WORLD); }
  void start_sum(std::span<float> values) override { sums_.start(values); }
  void wait_for_sum() override { sums_.wait(); }
  void finalise() override { MPI_Finalize(); }

 private:
  int rank_ = 0;
  int size_ = 1;
  Sums sums_;
};

}  // namespace
}  // namespace dnnsweep

/// The object is never destroyed, as its thread lives until the process ends.
extern "C" dnnsweep::Communicator* dnnsweep_start_mpi() { return new dnnsweep::Mpi; }
