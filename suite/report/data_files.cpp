#include "suite/report/data_files.hpp"

#include <algorithm>

#include "suite/analysis/speedup.hpp"
#include "suite/analysis/trend.hpp"
#include "suite/io/csv.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/profile_file.hpp"

namespace dnnsweep::analysis {
namespace {

std::string cases_csv(const Study& study) {
  const auto line = [](const std::string& first, std::vector<std::string> fields) {
    fields.insert(fields.begin(), first);
    return csv_line(fields);
  };
  std::string text = line("platform", result_columns());
  for (const Group& group : study.groups) {
    for (const auto& [platform, rows] : group.newest) {
      for (const auto& [workload, row] : rows)
        text += line(study.platforms[platform].name, result_fields(*row));
    }
  }
  return text;
}

std::string speedups_csv(const Study& study) {
  std::string text = csv_line({"platform", "baseline", "case", "model", "mode", "params", "step_ms",
                               "baseline_ms", "speedup", "note"});
  for (const PlatformPair pair : platform_pairs(study)) {
    for (const Group& group : study.groups) {
      for (const Speedup& each : speedups(group, pair)) {
        text += csv_line({study.platforms[pair.platform].name, study.platforms[pair.baseline].name,
                          each.row->id, std::string(each.row->spec.model()), std::string(name_of(group.mode)),
                          csv_integer(each.row->params), csv_real(each.row->step_ms),
                          csv_real(each.baseline->step_ms), csv_real(each.ratio()),
                          each.work.unverified ? "unverified" : ""});
      }
    }
  }
  return text;
}

std::string trends_csv(const Study& study) {
  std::string text = csv_line({"platform", "model", "mode", "time", "run_id", "library", "cases", "speed",
                               "speed_low", "speed_high"});
  for (const Group& group : study.groups) {
    for (const auto& [platform, points] : trends(study, group)) {
      for (const auto& [first, cases, speed, low, high] : points) {
        text += csv_line({study.platforms[platform].name, std::string(group.family),
                          std::string(name_of(group.mode)), first->time, first->run_id, first->library,
                          std::to_string(cases), csv_real(speed), csv_real(low), csv_real(high)});
      }
    }
  }
  return text;
}

/// The column `platform` also tells this file from a measured profile.
std::string operations_csv(std::span<const Profile> profiles) {
  const auto line = [](std::vector<std::string> fields, const std::string& last) {
    fields.push_back(last);
    return csv_line(fields);
  };
  std::string text = line(profile_columns(), "platform");
  for (const Profile& profile : profiles) {
    for (const auto& fields : profile_fields(profile)) text += line(fields, profile.platform());
  }
  return text;
}

}  // namespace

std::map<std::string, std::string> data_files(const Study& study, std::span<const Sensitivity> fits,
                                              std::span<const Profile> profiles) {
  std::map<std::string, std::string> files{{"cases.csv", cases_csv(study)},
                                           {"speedups.csv", speedups_csv(study)},
                                           {"trends.csv", trends_csv(study)},
                                           {"weights.csv", weights_csv(study, fits)},
                                           {"operations.csv", operations_csv(profiles)}};
  std::erase_if(files, [](const auto& file) { return std::ranges::count(file.second, '\n') < 2; });
  return files;
}

}  // namespace dnnsweep::analysis
