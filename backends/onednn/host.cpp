#include "backends/onednn/host.hpp"

#include <dnnl_debug.h>
#include <fmt/format.h>
#include <malloc.h>
#include <pmmintrin.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "backends/onednn/placement.hpp"
#include "backends/worker/digest.hpp"
#include "backends/worker/library.hpp"

namespace dnnsweep::onednn {
namespace {

constexpr std::size_t huge_page_bytes = 2 << 20;

std::map<std::string, std::string> variables_that_change_speed() {
  std::map<std::string, std::string> found;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (name == text || is_overruled(name)) continue;
    for (const char* start : {"ONEDNN_", "DNNL_", "OMP_", "GOMP_", "KMP_", "MALLOC_", "GLIBC_TUNABLES"}) {
      if (name.starts_with(start)) found.emplace(name, text.substr(name.size() + 1));
    }
  }
  if (!other_preloads().empty()) found.emplace("LD_PRELOAD", other_preloads());
  return found;
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) {
      return line.substr(colon + 2, line.find_last_not_of(' ') - colon - 1);
    }
  }
  return "unknown processor";
}

std::string isa_name() {
  const std::string name = dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());
  return name.substr(name.find("isa_") + 4);
}

/// Without instructions that multiply a 16-bit type, oneDNN may widen it to fp32.
PrecisionSupport float_support(Precision precision, bool native, bool emulated) {
  if (native) return {Support::native};
  if (emulated)
    return {Support::emulated, fmt::format("{} is emulated on this processor", name_of(precision))};
  return {Support::unsupported, fmt::format("oneDNN has no {} on {}", name_of(precision), isa_name())};
}

PrecisionSupport support_of(Precision precision) {
  using Isa = dnnl::cpu_isa;
  switch (precision) {
    case Precision::fp32:
      return {Support::native};
    case Precision::tf32:
      return float_support(precision, false, false);
    case Precision::bf16:
      return float_support(precision, has_isa(Isa::avx512_core_bf16),
                           has_isa(Isa::avx512_core) || has_isa(Isa::avx2_vnni_2));
    case Precision::fp16:
      return float_support(precision, has_isa(Isa::avx512_core_amx_fp16),
                           has_isa(Isa::avx512_core_fp16) || has_isa(Isa::avx2_vnni_2));
    case Precision::int8:
    case Precision::w8a16:
    case Precision::w4a16:
      if (has_isa(Isa::avx2)) return {Support::native};
      return {Support::unsupported,
              fmt::format("{} needs AVX2, and oneDNN uses {}", name_of(precision), isa_name())};
    case Precision::fp8:  // by name, as the oldest oneDNN that the worker accepts has no constant for it
      if (isa_name().starts_with("avx10_2") && has_isa(Isa::avx512_core_amx)) return {Support::native};
      return {Support::unsupported,
              fmt::format("fp8 needs AVX10.2 with AMX, and oneDNN uses {}", isa_name())};
  }
  unknown_value(precision);
}

}  // namespace

void prepare_process() {
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
  // sgemm allocates its packing buffers in each call. They must not be new pages each time.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

Description describe_host(const Placement& placement) {
  Description description{.device = processor_name(), .environment = variables_that_change_speed()};
  try {
    const auto files = library_files(fmt::format("libdnnl.so.{}", DNNL_VERSION_MAJOR), "dnnl_");
    require_selected_among(files);
    const dnnl::version_t& version = *dnnl::version();
    description.library = fmt::format("oneDNN {}.{}.{} (commit {:.12}, file {})", version.major,
                                      version.minor, version.patch, version.hash, digest_of_files(files));
    description.library_path = files.front();
    if (version.major != DNNL_VERSION_MAJOR) {
      throw std::runtime_error(
          fmt::format("this worker needs oneDNN {}, not {}", DNNL_VERSION_MAJOR, description.library));
    }
    description.isa = isa_name();
    for (const std::string_view name : names(Precision{}))
      description.precisions.emplace(name, support_of(from_name<Precision>(name).value()));
    description.unquantised = float_precision(Precision::int8);
    start_threads(placement);
  } catch (const std::runtime_error& error) {
    description.unavailable = error.what();
  }
  return description;
}

bool has_isa(dnnl::cpu_isa isa) {
  const auto bits = static_cast<unsigned>(isa);  // each set's bits include those of the sets that it extends
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

std::vector<std::string> require_precision(Precision precision) {
  const auto [support, note] = support_of(precision);
  if (support == Support::unsupported) throw CaseError(Status::unsupported, note);
  return note.empty() ? std::vector<std::string>() : std::vector{note};
}

Precision float_precision(Precision precision) {
  if (!is_quantised(precision)) return precision;
  return support_of(Precision::bf16).support == Support::native ? Precision::bf16 : Precision::fp32;
}

Pages::Pages(std::int64_t bytes)
    : mapped_bytes_(bytes + 2 * huge_page_bytes),
      mapping_(mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
      data_(mapping_) {
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  madvise(mapping_, mapped_bytes_, MADV_HUGEPAGE);
  std::size_t room = mapped_bytes_;
  std::align(huge_page_bytes, bytes, data_, room);
}

Pages::~Pages() { munmap(mapping_, mapped_bytes_); }

}  // namespace dnnsweep::onednn
