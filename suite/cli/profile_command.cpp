#include "suite/cli/profile_command.hpp"

#include <fmt/format.h>

#include "suite/cli/profile_table.hpp"
#include "suite/io/output.hpp"
#include "suite/io/output_file.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/profiler.hpp"
#include "suite/measure/schedule.hpp"
#include "suite/results/profile_file.hpp"

namespace dnnsweep {
namespace {

/// Each profile is saved as soon as it is made. An older file stays as it is until then.
class Outputs {
 public:
  explicit Outputs(const std::string& path) {
    if (path.empty()) return;
    file_.emplace(path);
    if (is_standard_output(path)) tables_ = stderr;
  }

  bool has_file() const { return file_.has_value(); }
  bool is_empty() const { return empty_; }

  void add(const Profile& profile) {
    fmt::print(tables_, "{}{}", empty_ ? "" : "\n\n", format_profile(profile));
    std::fflush(tables_);
    if (file_ && empty_) file_->replace(profile_header());
    if (file_) file_->append(profile_lines(profile));
    empty_ = false;
  }

 private:
  std::optional<OutputFile> file_;
  std::FILE* tables_ = stdout;
  bool empty_ = true;
};

}  // namespace

bool profile_sweep(const SweepRequest& request, const std::string& output) {
  const Config config = resolve(request);
  const std::vector<Platform> platforms = find_platforms(config);
  refuse_simulated(platforms);
  Outputs outputs(output);
  bool failed = false;
  for (const Platform& platform : platforms) {
    for (const std::string& warning : platform.warnings) fmt::print(stderr, "warning: {}\n", warning);
    Profiler profiler(platform, config.method);
    for (const Case& spec : config.cases) {
      try {
        Profile profile = profiler.profile(spec);
        if (outputs.has_file()) profiler.add_ceilings(profile);
        outputs.add(profile);
      } catch (const CaseError& error) {
        fmt::print(stderr, "{}: {} on {}: {}\n", name_of(error.status), short_id(spec), platform.name(),
                   one_line(error.what()));
        failed = failed || is_failure(error.status);
      }
    }
  }
  return !failed && !outputs.is_empty();
}

}  // namespace dnnsweep
