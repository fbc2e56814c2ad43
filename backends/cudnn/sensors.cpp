#include "backends/cudnn/sensors.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <utility>

namespace dnnsweep::cudnn {
namespace {

constexpr int sm_clock = 1, memory_clock = 2;

// The energy counter may be updated as rarely as every 0.1 s.
constexpr double least_energy_seconds = 1;
constexpr double most_idle_share = 0.05;

std::string throttling_of(unsigned long long bits) {
  constexpr std::array<std::pair<unsigned, const char*>, 4> reasons{
      {{0x4, "power_cap"}, {0x8, "hardware_slowdown"}, {0x60, "thermal"}, {0x80, "power_brake"}}};
  std::string words;
  for (const auto& [mask, word] : reasons) {
    if ((bits & mask) != 0) words += (words.empty() ? "" : ";") + std::string(word);
  }
  return words;
}

}  // namespace

template <class... Arguments>
bool Nvml::call(const char* name, Arguments... arguments) const {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(library_ ? dlsym(library_, name) : nullptr);
  return function && function(arguments...) == 0;
}

template <class T, class... Arguments>
std::optional<T> Nvml::get(const char* name, Arguments... arguments) const {
  T value{};
  return card_ && call(name, card_, arguments..., &value) ? std::optional(value) : std::nullopt;
}

Nvml::Nvml(int cuda_index) : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
  if (!call("nvmlInit_v2")) library_ = nullptr;
  // NVML numbers the cards in another order than CUDA.
  std::array<char, 32> bus{};
  if (cudaDeviceGetPCIBusId(bus.data(), bus.size(), cuda_index) != cudaSuccess) {
    cudaGetLastError();
  } else if (!call("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &card_)) {
    card_ = nullptr;
  }
}

std::string Nvml::driver_version() const {
  std::array<char, 96> version{};
  return call("nvmlSystemGetDriverVersion", version.data(), static_cast<unsigned>(version.size()))
             ? version.data()
             : "";
}

Sensors Nvml::read(double seconds) {
  Sensors sensors{get<unsigned>("nvmlDeviceGetClockInfo", sm_clock),
                  get<unsigned>("nvmlDeviceGetClockInfo", memory_clock)};
  auto reasons = get<unsigned long long>("nvmlDeviceGetCurrentClocksEventReasons");
  if (!reasons)
    reasons = get<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons");  // its older name
  sensors.throttling = throttling_of(reasons.value_or(0));

  const auto before =
      std::exchange(millijoules_, get<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption"));
  const auto now = std::chrono::steady_clock::now();
  const double window = std::chrono::duration<double>(now - std::exchange(counted_at_, now)).count();
  if (before && millijoules_ > before && seconds >= least_energy_seconds &&
      window <= (1 + most_idle_share) * seconds) {
    sensors.joules = static_cast<double>(*millijoules_ - *before) * 1e-3;
  }
  return sensors;
}

}  // namespace dnnsweep::cudnn
