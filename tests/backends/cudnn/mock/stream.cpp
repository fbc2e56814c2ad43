#include "tests/backends/cudnn/mock/stream.hpp"

#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "tests/backends/cudnn/mock/memory.hpp"
#include "tests/backends/cudnn/mock/switches.hpp"

using namespace dnnsweep::mock;

struct CUgraph_st {
  std::vector<Work> work;
};

struct CUgraphExec_st {
  std::shared_ptr<const CUgraph_st> graph;
};

struct CUstream_st {
  std::vector<Work> pending;
  std::unique_ptr<CUgraph_st> capture;
  bool capture_invalidated = false;
  CUstream_st* parent = nullptr;  // the stream that this one was forked from, until it is joined

  std::vector<Work>& queue() { return capture ? capture->work : pending; }
};

struct CUevent_st {
  std::shared_ptr<std::optional<double>> milliseconds = std::make_shared<std::optional<double>>();
  cudaStream_t stream = nullptr;  // where it was last recorded
  std::size_t work_before = 0;
};

namespace {

// The device's clock counts calls, not time, so a backend that times its candidates always chooses alike.
constexpr double milliseconds_per_call = 2;
double clock_milliseconds = 0;

std::set<cudaStream_t> streams;

CUstream_st& known(cudaStream_t stream) {
  require(stream != nullptr,
          "the default stream is not ordered with a non-blocking one, and cannot be captured");
  require(streams.contains(stream), "the stream does not exist");
  return *stream;
}

void submit(cudaStream_t stream, Work work) {
  if (known(stream).capture_invalidated) throw Refusal(Reason::breaks_capture, "the capture was invalidated");
  stream->queue().push_back(std::move(work));
}

/// A forked stream's work runs at the join, after all that it may overlap, and adds nothing to the clock.
void join(CUstream_st& branch) {
  std::vector<Work> forked = std::exchange(branch.queue(), {});
  if (switches().early_read) forked.clear();  // as if it ended only after all that reads its results
  submit(branch.parent, [works = std::move(forked)] {
    const double before = clock_milliseconds;
    for (const Work& work : works) work();
    clock_milliseconds = before;
  });
  branch.capture.reset();
  branch.parent = nullptr;
}

}  // namespace

namespace dnnsweep::mock {

void enqueue(cudaStream_t stream, Work work, double cost) {
  submit(stream, [work = std::move(work), cost] {
    clock_milliseconds += cost * milliseconds_per_call;
    if (!switches().dry) work();
  });
  if (stream->capture && switches().no_capture) forbid_capture();
}

void wait_for(cudaStream_t stream) {
  if (known(stream).capture) forbid_capture();
  if (stream->parent) wait_for(std::exchange(stream->parent, nullptr));
  const DeviceAccess access;
  for (const Work& work : std::exchange(stream->pending, {})) work();
}

void wait_for_device() {
  for (cudaStream_t stream : streams) wait_for(stream);
}

void forbid_capture() {
  for (cudaStream_t stream : streams) {
    if (!stream->capture) continue;
    stream->capture_invalidated = true;
    throw Refusal(Reason::breaks_capture, "not permitted while a stream is capturing");
  }
}

}  // namespace dnnsweep::mock

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return cuda_call([&] { streams.insert(*stream = new CUstream_st); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const cudaError_t status = cuda_call([&] { wait_for(stream); });
  if (streams.erase(stream) > 0) delete stream;
  return status;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return cuda_call([&] { wait_for(stream); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return cuda_call([&] {
    require(!known(stream).capture, "the stream is capturing already");
    stream->capture = std::make_unique<CUgraph_st>();
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return cuda_call([&] {
    *graph = nullptr;
    auto captured = std::move(known(stream).capture);
    require(captured != nullptr, "the stream is not capturing");
    for (cudaStream_t branch : streams) {
      if (branch->parent != stream || !branch->capture) continue;
      *branch = {.pending = std::move(branch->pending), .capture = nullptr};
      stream->capture_invalidated = true;  // it was not joined
    }
    if (std::exchange(stream->capture_invalidated, false))
      throw Refusal(Reason::breaks_capture, "the capture was invalidated");
    *graph = captured.release();
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return cuda_call([&] {
    require(graph != nullptr, "the graph is null");
    *executable = new CUgraphExec_st{std::make_shared<CUgraph_st>(*graph)};
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return cuda_call([&] { require(executable && !known(stream).capture, "no graph, or a capturing stream"); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return cuda_call([&] {
    require(executable != nullptr, "the graph is null");
    if (known(stream).capture) forbid_capture();
    submit(stream, [graph = executable->graph] {
      for (const Work& work : graph->work) work();
    });
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cuda_call([&] { *event = new CUevent_st; });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return cudaEventCreate(event);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return cuda_call([&] {
    require(event && event->stream && event->stream != stream,
            "the event was not recorded on another stream");
    CUstream_st& other = known(event->stream);
    require(other.capture || !known(stream).capture, "a capture cannot wait for work outside it");
    require(other.queue().size() == event->work_before, "the mock waits only for the end of a stream");
    if (other.parent == stream) return join(other);
    stream->parent = &other;
    if (other.capture && !stream->capture) stream->capture = std::make_unique<CUgraph_st>();
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return cuda_call([&] {
    const bool external = flags == cudaEventRecordExternal;
    require(event != nullptr, "the event is null");
    require(known(stream).capture || !external, "an external event can be recorded only during capture");
    event->milliseconds->reset();
    // Otherwise a captured event only orders streams, and takes no time stamp.
    if (!stream->capture || external)
      submit(stream, [stamp = event->milliseconds] { *stamp = clock_milliseconds; });
    event->stream = stream;
    event->work_before = stream->queue().size();
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return cuda_call([&] {
    require(start && end && *start->milliseconds && *end->milliseconds, "an event has not been reached");
    *milliseconds = static_cast<float>(**end->milliseconds - **start->milliseconds);
  });
}
