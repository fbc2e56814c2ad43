// The `profile` command: the time of each operation of a step.
#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/output.hpp"
#include "suite/io/output_file.hpp"
#include "suite/measure/profiler.hpp"
#include "suite/measure/schedule.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/profile_file.hpp"
#include "suite/results/profile_table.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep profile --case resnet50/batch=1/infer      one case
  dnnsweep profile nightly --top 5 --benchdnn         the slowest operations, and how to repeat them
  dnnsweep profile real-world -o operations.csv       a sweep, saved for `report` and `compare`)";

struct ProfileRequest {
  SweepRequest sweep;
  std::string output;
  std::vector<std::string> sort;
  std::optional<int> top;
  bool benchdnn = false;
  bool overwrite = false;

  ProfileView view() const {
    ProfileView chosen{.top = top ? *top : SIZE_MAX, .benchdnn = benchdnn};
    for (const std::string& key : sort) chosen.sort.emplace_back(key, profile_columns());
    if (top && sort.empty()) chosen.sort.emplace_back("-time_ms", profile_columns());
    return chosen;
  }
};

/// Each profile is saved as soon as it is made. An older file stays as it is until then.
class Outputs {
 public:
  Outputs(const std::string& path, ProfileView view) : view_(std::move(view)) {
    if (path.empty()) return;
    file_.emplace(path, warn);
    if (is_standard_output(path)) tables_ = stderr;
  }

  bool has_file() const { return file_.has_value(); }
  bool is_empty() const { return empty_; }

  void add(const Profile& profile) {
    if (!file_ || !is_quiet()) {
      fmt::print(tables_, "{}{}", empty_ ? "" : "\n\n", format_profile(profile, screen_of(tables_), view_));
    }
    std::fflush(tables_);
    if (file_ && empty_) file_->replace(profile_header());
    if (file_) file_->append(profile_lines(profile));
    empty_ = false;
  }

 private:
  ProfileView view_;
  std::optional<OutputFile> file_;
  std::FILE* tables_ = stdout;
  bool empty_ = true;
};

/// As with a run, gives false if a case failed or none was profiled.
bool profile_sweep(const SweepRequest& request, const std::string& output, const ProfileView& view,
                   bool overwrite) {
  const Config config = resolve(request);
  check_destination(output, Output::measurements,
                    {.inputs = input_files(request, config), .overwrite = overwrite});
  const std::vector<Platform> platforms = find_platforms(config);
  refuse_simulated(platforms);
  warn_of_unused_placement(request, config, platforms);
  warn_of_extension(output, "CSV");
  Outputs outputs(output, view);
  bool failed = false;
  for (const Platform& platform : platforms) {
    if (platform.card_index > 0) continue;  // the other cards serve only as ranks
    for (const std::string& warning : platform.warnings) warn(warning);
    Profiler profiler(platform, config.method, warn);
    for (const Case& spec : config.cases) {
      try {
        Profile profile = profiler.profile(spec);
        if (outputs.has_file()) profiler.add_ceilings(profile);
        outputs.add(profile);
      } catch (const CaseError& error) {
        print_labelled(name_of(error.status), is_failure(error.status) ? Colour::red : Colour::yellow,
                       fmt::format("{} on {}: {}", short_id(spec), platform.name(), error.what()));
        failed = failed || is_failure(error.status);
      }
    }
  }
  return !failed && !outputs.is_empty();
}

}  // namespace

void add_profile(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<ProfileRequest>();
  CLI::App& command =
      add_command(app, "profile", "Show where a step's time goes, operation by operation", examples);
  add_value(command, "-o,--output", "FILE", request->output,
            "Also write all the operations as CSV; - is standard output");
  add_overwrite(command, request->overwrite);
  add_ranking(command, request->sort, request->top);
  command.add_flag("--benchdnn", request->benchdnn,
                   "Print the benchdnn line of each oneDNN call in the table");
  add_sweep_options(command, request->sweep);
  command.callback([request, &exit] {
    exit = profile_sweep(request->sweep, request->output, request->view(), request->overwrite) ? Exit::done
                                                                                               : Exit::failed;
  });
}

}  // namespace dnnsweep
