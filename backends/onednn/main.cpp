// dnnsweep-backend-onednn: the worker for CPUs.
#include <fmt/format.h>

#include "backends/onednn/ceilings.hpp"
#include "backends/onednn/host.hpp"
#include "backends/onednn/model.hpp"
#include "backends/onednn/placement.hpp"

namespace dnnsweep::onednn {
namespace {

class CpuBackend final : public Backend {
 public:
  Description describe(const Placement& placement) override { return describe_host(placement); }
  std::unique_ptr<LoadedModel> load(Graph graph, const LoadOptions& options) override {
    return load_model(std::move(graph), options);
  }
  Ceilings ceilings(Precision precision) override { return measure_ceilings(precision); }
};

}  // namespace
}  // namespace dnnsweep::onednn

int main(int argc, char** /*argv*/) try {
  using namespace dnnsweep;
  if (argc == 1) {
    if (const auto placement = coming_placement()) onednn::restart_placed(*placement, "--placed");
  }
  onednn::prepare_process();
  onednn::CpuBackend cpu;
  const int status = serve(cpu);
  std::fflush(nullptr);
  std::_Exit(status);  // the suite waits for this in every round, and oneDNN's destructors take milliseconds
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
