#include "backends/cudnn/backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "backends/cudnn/ceilings.hpp"
#include "backends/cudnn/kernels/seed.hpp"
#include "backends/cudnn/libraries.hpp"
#include "backends/cudnn/load.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep::cudnn {
namespace {

constexpr std::array speed_variables{"NVIDIA_TF32_OVERRIDE",
                                     "CUBLAS_EMULATE_SINGLE_PRECISION",
                                     "CUBLAS_WORKSPACE_CONFIG",
                                     "CUDA_LAUNCH_BLOCKING",
                                     "CUDA_DEVICE_MAX_CONNECTIONS",
                                     "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
                                     "CUDNN_ERRATA_JSON_FILE",
                                     "CUDNN_LOGLEVEL_DBG",
                                     "NCCL_ALGO",
                                     "NCCL_PROTO",
                                     "NCCL_P2P_DISABLE",
                                     "NCCL_IB_DISABLE",
                                     variants_variable};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

/// The UUID as nvidia-smi prints it.
std::string uuid_of(const cudaDeviceProp& card) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(card.uuid.bytes[i]));
  }
  return text;
}

[[noreturn]] void refuse(const std::string& reason) { throw CaseError(Status::unsupported, reason); }

/// The newest CUDA version that the driver supports, or 0 without a driver.
int driver_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

int card_count() {
  if (driver_version() == 0) refuse("no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    const int major = driver_version() / 1000;
    const std::string remedy =
        major < 12 ? "update the driver" : fmt::format("build with scripts/setup.sh --cuda {}", major);
    refuse(fmt::format("the NVIDIA driver runs up to {}, but this build needs {}; {}",
                       cuda_version(driver_version()), cuda_version(CUDART_VERSION), remedy));
  }
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
    refuse(std::getenv("CUDA_VISIBLE_DEVICES") ? "the NVIDIA driver finds no card within CUDA_VISIBLE_DEVICES"
                                               : "the NVIDIA driver finds no card");
  }
  check(status);
  return count;
}

/// Parses "1", or "cuda:1" as the frameworks write it.
int card_index(const std::string& name) {
  const int count = card_count();
  if (name.empty() || name == "cuda") return 0;
  const std::string digits = name.substr(name.starts_with("cuda:") ? 5 : 0);
  int index = -1;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, index).ptr != end || index < 0 || index >= count) {
    refuse(fmt::format("there is no GPU '{}': the indices go from 0 to {}", name, count - 1));
  }
  return index;
}

/// NVIDIA's libraries bring their own code for every card, so only a launch shows whether ours can run.
void launch_test_kernel(const Device& device) {
  constexpr std::array no_code{
      cudaErrorNoKernelImageForDevice, cudaErrorUnsupportedPtxVersion,  cudaErrorInvalidPtx,
      cudaErrorJitCompilerNotFound,    cudaErrorJitCompilationDisabled, cudaErrorInvalidDeviceFunction};
  const DeviceMemory memory = allocate_on(device, sizeof(float));
  start_kernel(device.stream, Seed{.out = {memory}, .size = 1});
  const cudaError_t status = cudaGetLastError();
  if (std::ranges::count(no_code, status) != 0) {
    refuse(
        fmt::format("this build's kernels do not run on sm_{0}{1} ({2}); build with scripts/setup.sh "
                    "-DCMAKE_CUDA_ARCHITECTURES={0}{1}",
                    device.properties.major, device.properties.minor, cudaGetErrorString(status)));
  }
  check(status);
  device.wait();
}

/// Why a precision cannot run, or why the libraries would quietly replace it by another.
std::optional<std::string> obstacle_to(Precision precision, const cudaDeviceProp& card) {
  if (quantised_operands(precision) == Quantised::weights) return "cuBLASLt has no weight-only matmul";
  const Arithmetic arithmetic = arithmetic_of(precision);
  if (10 * card.major + card.minor < arithmetic.least_capability)
    return fmt::format("{} needs a card of sm_{} or newer", name_of(precision), arithmetic.least_capability);
  if (arithmetic.uses_tf32() && variable("NVIDIA_TF32_OVERRIDE") == "0")
    return "NVIDIA_TF32_OVERRIDE=0 switches tf32 off";
  for (const char* name : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION"}) {
    const std::string value = variable(name);
    if (!arithmetic.allows_tensor_cores() && !value.empty() && value != "0")
      return fmt::format("{}={} lets tensor cores compute fp32", name, value);
  }
  return {};
}

class GpuBackend : public Backend {
 public:
  explicit GpuBackend(BackendOptions options) : options_(options) {}

  Description describe(const Placement& placement) override {
    Description description{.cpu = false, .reusable = true, .simulated = options_.simulated};
    try {
      const int index = card_index(placement.device);
      describe_libraries(description);
      const cudaDeviceProp& card = device_.emplace(index).properties;
      launch_test_kernel(*device_);
      if (!options_.simulated) nvml_ = Nvml(index);
      description.device = card.name;
      description.device_id = uuid_of(card);
      description.isa = fmt::format("sm_{}{}", card.major, card.minor);
      description.memory_bytes = card.totalGlobalMem;
      description.device_count = card_count();
      for (const std::string_view name : names(Precision{})) {
        const auto reason = obstacle_to(from_name<Precision>(name).value(), card);
        description.precisions.emplace(
            name, PrecisionSupport{reason ? Support::unsupported : Support::native, reason.value_or("")});
      }
      const std::string release = nvml_.driver_version(), runs = cuda_version(driver_version());
      description.driver = release.empty() ? runs : fmt::format("{} ({})", release, runs);
    } catch (const std::runtime_error& error) {
      description.unavailable = unavailable_ = error.what();
      device_.reset();
    }
    for (const char* name : speed_variables) {
      if (!variable(name).empty()) description.environment[name] = variable(name);
    }
    return description;
  }

  std::unique_ptr<LoadedModel> load(Graph graph, const LoadOptions& options) override {
    Device& device = device_for(graph.settings.precision);
    require_cudnn_version_for(graph);
    if (graph.settings.data_parallel()) require_nccl();
    // This lower bound is checked before any kernel is timed.
    const Index least = least_memory_bytes(graph);
    if (const auto memory = static_cast<Index>(device.properties.totalGlobalMem); least > memory) {
      throw CaseError(
          Status::out_of_memory,
          fmt::format("the case needs at least {} MiB on a card with {} MiB", least >> 20, memory >> 20));
    }
    return load_model(device, nvml_, tuning_, std::move(graph), options);
  }

  Ceilings ceilings(Precision precision) override {
    return measure_ceilings(device_for(precision), precision);
  }

 private:
  Device& device_for(Precision precision) {
    if (!device_) throw CaseError(Status::failed, unavailable_);
    if (const auto reason = obstacle_to(precision, device_->properties)) refuse(*reason);
    return *device_;
  }

  BackendOptions options_;
  std::optional<Device> device_;
  TuningCache tuning_;
  std::string unavailable_ = "no card has been opened";
  Nvml nvml_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(BackendOptions options) {
  return std::make_unique<GpuBackend>(options);
}

}  // namespace dnnsweep::cudnn
