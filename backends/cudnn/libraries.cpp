#include "backends/cudnn/libraries.hpp"

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "backends/worker/digest.hpp"
#include "backends/worker/library.hpp"

namespace dnnsweep::cudnn {
namespace {

namespace fs = std::filesystem;

std::string library_version(std::size_t number) {
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

/// The sub-libraries of cuDNN 9.0, and any that a later release has in this folder.
std::set<std::string> sub_library_names(const fs::path& folder) {
  std::set<std::string> names{"libcudnn_adv",
                              "libcudnn_cnn",
                              "libcudnn_engines_precompiled",
                              "libcudnn_engines_runtime_compiled",
                              "libcudnn_graph",
                              "libcudnn_heuristic",
                              "libcudnn_ops"};
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("libcudnn_") && name.ends_with(fmt::format(".so.{}", CUDNN_MAJOR)))
      names.insert(name.substr(0, name.find('.')));
  }
  return names;
}

/// cuDNN opens a sub-library when it is first needed. It tries NAME.so.9.19.0, NAME.so.9.19, NAME.so.9 and
/// NAME.so, in that order. Empty if none is in these folders.
fs::path find_sub_library(const std::string& name, const std::vector<fs::path>& folders) {
  for (fs::path file = name + ".so." + library_version(cudnnGetVersion()); file.has_extension();
       file.replace_extension()) {
    for (const fs::path& folder : folders) {
      if (std::error_code error; fs::exists(folder / file, error)) return fs::canonical(folder / file);
    }
  }
  return {};
}

std::vector<fs::path> sub_libraries() {
  const fs::path folder = file_defining("cudnnGetVersion").parent_path();
  const std::vector<fs::path> search_path = search_path_of("cudnnGetVersion");
  std::vector<fs::path> files;
  for (const std::string& name : sub_library_names(folder)) {
    const fs::path file = find_sub_library(name, search_path);
    if (!file.empty()) files.push_back(file);
    if (selected_library().empty()) continue;
    const fs::path beside = find_sub_library(name, {folder});
    if (beside.empty())
      throw std::runtime_error(fmt::format("{} has no {}.so.{}", folder.string(), name, CUDNN_MAJOR));
    if (file != beside) {
      throw std::runtime_error(
          fmt::format("cuDNN would load {} in place of {}; put {} first in LD_LIBRARY_PATH",
                      file.empty() ? "the system's file" : file.string(), beside.string(), folder.string()));
    }
  }
  return files;
}

}  // namespace

std::string cuda_version(int number) { return fmt::format("CUDA {}.{}", number / 1000, number % 1000 / 10); }

void describe_libraries(Description& description) {
  std::vector<fs::path> dnn = library_files(fmt::format("libcudnn.so.{}", CUDNN_MAJOR), "cudnn");
  require_selected_among(dnn);
  for (const fs::path& file : sub_libraries()) {
    if (std::ranges::count(dnn, file) == 0) dnn.push_back(file);
  }
  const auto blas = library_files(fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR), "cublasLt");
  description.library =
      fmt::format("cuDNN {} (file {}), cuBLASLt {} (file {}), {}", library_version(cudnnGetVersion()),
                  digest_of_files(dnn), library_version(cublasLtGetVersion()), digest_of_files(blas),
                  cuda_version(CUDART_VERSION));
  description.library_path = dnn.front();
}

void require_cudnn_version_for(const Graph& graph) {
  constexpr std::size_t first_with_bf16_cells = 91300;
  if (graph.settings.precision != Precision::bf16 || cudnnGetVersion() >= first_with_bf16_cells) return;
  const auto is_recurrent = [](const Node& node) { return std::holds_alternative<Recurrent>(node.op); };
  if (std::ranges::none_of(graph.nodes, is_recurrent)) return;
  throw CaseError(Status::unsupported,
                  fmt::format("recurrent layers in bf16 need cuDNN {} or newer, and this is cuDNN {}",
                              library_version(first_with_bf16_cells), library_version(cudnnGetVersion())));
}

}  // namespace dnnsweep::cudnn
