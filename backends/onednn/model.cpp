#include "backends/onednn/model.hpp"

#include <fmt/format.h>

#include <set>

#include "backends/onednn/benchdnn.hpp"
#include "backends/onednn/host.hpp"
#include "backends/onednn/lowering.hpp"
#include "backends/onednn/placement.hpp"
#include "backends/onednn/weight_only.hpp"
#include "backends/worker/communicator.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep::onednn {
namespace {

std::int64_t require_memory(std::int64_t bytes, const LoadOptions& options, const char* how_much) {
  if (bytes <= options.host_memory_bytes.value_or(bytes)) return bytes;
  throw CaseError(Status::out_of_memory,
                  fmt::format("needs {}{} MB of memory, and {} MB are available", how_much,
                              bytes / 1'000'000 + 1, *options.host_memory_bytes / 1'000'000));
}

/// Runs one unquantised forward pass, and frees its memory.
InputScales calibrate(const Graph& graph, Precision precision, const LoadOptions& options) {
  CpuLowering cpu(graph, false, Quantisation{.precision = precision, .calibrating = true});
  const Pages arena(require_memory(cpu.program().plan(), options, "at least "));
  cpu.program().bind(arena.data());
  cpu.program().run(Pass::setup);
  return cpu.calibrated_scales([](Buffer largest) { return *largest.data<float>(); });
}

CpuLowering lowered(Graph graph, const LoadOptions& options) {
  const Precision precision = graph.settings.precision;
  if (!is_quantised(precision)) return {std::move(graph), options.inspect};
  // Of the float types, only fp32 is an output of all of oneDNN's fp8 convolutions.
  const auto is_conv = [](const Node& node) { return std::holds_alternative<Conv>(node.op); };
  const bool needs_fp32 = precision == Precision::fp8 && std::ranges::any_of(graph.nodes, is_conv);
  graph.settings.precision = needs_fp32 ? Precision::fp32 : float_precision(precision);
  Quantisation quantisation{precision};
  if (quantises_inputs(precision)) quantisation.input_scales = calibrate(graph, precision, options);
  return {std::move(graph), options.inspect, std::move(quantisation)};
}

/// A page lands on the NUMA node of the thread that first writes to it. Seeding would decide that by the
/// temporary buffer that had the page before. So each buffer that setup leaves to the step is first written
/// in equal consecutive shares, which is how the threads read packed weights and update trained ones.
void place_pages(const Program& program) {
  constexpr std::int64_t page_bytes = 4096;
  std::set<std::pair<const void*, std::int64_t>> unplaced;
  for (const Step* step : program.steps(Pass::setup)) {
    for (const Buffer& buffer : step->uses) unplaced.emplace(buffer.data(), buffer.bytes());
  }
  for (const Step* step : program.steps(Pass::step)) {
    for (const Buffer& buffer : step->uses) {
      if (buffer.bytes() < page_bytes || unplaced.erase({buffer.data(), buffer.bytes()}) == 0) continue;
      run_loop(buffer.bytes() / 4, [&](Thread thread) {
        const Range mine = thread.share(buffer.bytes(), page_bytes);
        for (std::int64_t at = mine.begin; at < mine.end; at += page_bytes) buffer.data<char>()[at] = 0;
      });
    }
  }
}

class CpuModel final : public LoadedModel {
 public:
  CpuModel(Graph graph, const LoadOptions& options)
      : notes_(require_precision(graph.settings.precision)),
        cpu_(lowered(std::move(graph), options)),
        bytes_(require_memory(program().plan(), options, "")),
        arena_(bytes_) {
    program().bind(arena_.data());
    place_pages(program());
    program().run(Pass::setup);
  }

  Loaded summary() const override {
    Loaded loaded{bytes_, cpu_.program().kernels(), notes_};
    const auto slow = [](const std::string& kernel) {  // the cells named `ref` run on sgemm and JIT kernels
      return kernel.find("ref:") != std::string::npos && kernel != "ref:parts";
    };
    if (const auto count = std::ranges::count_if(loaded.kernels, slow); count > 0) {
      loaded.notes.push_back(
          fmt::format("oneDNN has only reference code for {} of the step's kernels", count));
    }
    if (const auto note = own_matmul_note(loaded.kernels)) loaded.notes.push_back(*note);
    if (thread_count() > 2 && !runtime_keeps_spare_threads())
      loaded.notes.emplace_back("GCC's OpenMP may start threads within a step; put LLVM's in LD_PRELOAD");
    return loaded;
  }

  std::string join() override { return communicator().library(); }

  void run(std::int64_t steps, Portion portion) override {
    const Pass pass = pass_of(portion);
    for (std::int64_t step = 0; step < steps; ++step) {
      optimizer().begin_step();
      program().run(pass);
    }
  }

  std::string weights_digest() override { return cpu_.parameters().digest(); }

  double loss() override {
    program().run(Pass::loss);
    double total = 0;
    for (const Buffer& term : cpu_.losses()) total += *term.data<float>();
    return total;
  }

  double gradient_norm() override {
    program().run(Pass::gradient);
    return optimizer().take_gradient_norm();
  }

  Checksum checksum() override { return cpu_.checksum(); }

  std::vector<float> read(TensorId id, Part part) override {
    const Tensor& tensor = cpu_.graph()[id];
    if (cpu_.inspecting() && tensor.role == Role::parameter) return cpu_.parameters().read(id, part);
    if (!cpu_.inspecting() || part != Part::value || tensor.role != Role::activation || !cpu_.has_value(id)) {
      throw CaseError(Status::unsupported,
                      fmt::format("the {} of {} is not kept", name_of(part), tensor.name));
    }
    const Buffer buffer = cpu_.value(id);
    if (std::ranges::count(cpu_.losses(), buffer) > 0) return {*buffer.data<float>()};
    return read_as(buffer, cpu_.layout(id), row_major(tensor.shape));
  }

  std::vector<KernelTime> profile(std::int64_t steps) override {
    const auto& pass = program().steps(Pass::step);
    if (labels_.empty()) {  // from one untimed step
      optimizer().begin_step();
      for (const Step* step : pass) labels_.emplace_back(step->label).benchdnn = benchdnn_lines(step->run);
    }
    std::vector<KernelTime> times = labels_;
    for (std::int64_t repeat = 0; repeat < steps; ++repeat) {
      optimizer().begin_step();
      auto start = std::chrono::steady_clock::now();
      for (std::size_t i = 0; i < pass.size(); ++i) {
        pass[i]->run();
        const auto end = std::chrono::steady_clock::now();
        times[i].seconds += std::chrono::duration<double>(end - start).count() / static_cast<double>(steps);
        start = end;
      }
    }
    return times;
  }

 private:
  Program& program() { return cpu_.program(); }
  Updates& optimizer() { return cpu_.parameters().optimizer(); }

  std::vector<std::string> notes_;
  CpuLowering cpu_;
  std::int64_t bytes_;
  Pages arena_;
  std::vector<KernelTime> labels_;
};

}  // namespace

std::unique_ptr<LoadedModel> load_model(Graph graph, const LoadOptions& options) {
  require_memory(least_memory_bytes(graph), options, "at least ");
  const Settings settings = graph.settings;
  try {
    return std::make_unique<CpuModel>(std::move(graph), options);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
    if (error.status != dnnl_unimplemented) throw;
    const std::string_view why = error.what();  // its second sentence is about oneDNN's own logs
    throw CaseError(Status::unsupported,
                    fmt::format("oneDNN cannot {} this in {} here: {}", name_of(settings.mode),
                                name_of(settings.precision), why.substr(0, why.find(". "))));
  }
}

}  // namespace dnnsweep::onednn
