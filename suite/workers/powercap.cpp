#include "suite/workers/powercap.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <fstream>
#include <set>
#include <thread>

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

template <class Word>
std::optional<Word> first_word(const fs::path& path) {
  Word word{};
  return std::ifstream(path) >> word ? std::optional(word) : std::nullopt;
}

}  // namespace

// `core` and `uncore` are parts of a package, `psys` contains the packages, and intel-rapl-mmio repeats them.
// AMD's zones have Intel's names.
Powercap::Powercap(const fs::path& folder) {
  std::error_code ignored;
  const std::set<fs::path> entries(fs::directory_iterator(folder, ignored), fs::directory_iterator{});
  for (const fs::path& zone : entries) {
    const std::string name = first_word<std::string>(zone / "name").value_or("");
    if (!zone.filename().native().starts_with("intel-rapl:") ||
        !(name.starts_with("package") || name == "dram"))
      continue;
    const auto range = first_word<std::int64_t>(zone / "max_energy_range_uj");
    if (!range || !first_word<std::int64_t>(zone / "energy_uj")) {
      why_unavailable_ =
          fmt::format("the counters of {} cannot be read; let an administrator run `chmod a+r {}`",
                      zone.string(), (folder / "intel-rapl:*/energy_uj").string());
      return;
    }
    zones_.push_back({name, zone / "energy_uj", *range});
  }
  if (std::ranges::any_of(zones_, [](const Zone& zone) { return zone.name != "dram"; })) return;
  why_unavailable_ = fmt::format(
      "{} has no counters; on bare metal, let an administrator run `modprobe intel_rapl_msr`. Most virtual "
      "machines have none",
      folder.string());
}

std::vector<std::string> Powercap::zone_names() const {
  std::vector<std::string> names(zones_.size());
  std::ranges::transform(zones_, names.begin(), &Zone::name);
  return names;
}

std::optional<double> Powercap::joules_during(const std::function<void()>& work, Seconds interval) const {
  std::vector<std::optional<std::int64_t>> last(zones_.size());
  std::int64_t microjoules = 0;
  bool complete = true;
  const auto read = [&] {
    for (std::size_t i = 0; i < zones_.size(); ++i) {
      const auto now = first_word<std::int64_t>(zones_[i].counter);
      complete = complete && now;
      if (now && last[i]) microjoules += *now - *last[i] + (now < last[i] ? zones_[i].range_microjoules : 0);
      last[i] = now;
    }
  };
  read();
  {
    const std::jthread reader([&](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any stopped;
      while (!stopped.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) read();
    });
    work();
  }
  read();
  return complete && microjoules > 0 ? std::optional(static_cast<double>(microjoules) / 1e6) : std::nullopt;
}

const Powercap& host_powercap() {
  const char* folder = std::getenv("DNNSWEEP_POWERCAP");
  static const Powercap powercap(folder ? folder : "/sys/class/powercap");
  return powercap;
}

}  // namespace dnnsweep
