#include "suite/results/profile_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "suite/io/csv.hpp"
#include "suite/io/csv_table.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/results/case_columns.hpp"
#include "suite/results/platform_key.hpp"

namespace dnnsweep {
namespace {

/// A column's name and its value on one line.
using Field = std::pair<std::string, std::string>;

/// "sum_columns: 0.004 ; matmul: 0.03"
std::string text_of(const std::vector<KernelPart>& parts) {
  std::string text;
  for (const KernelPart& part : parts)
    text += fmt::format("{}{}: {}", text.empty() ? "" : " ; ", part.name, csv_real(part.time_ms));
  return text;
}

std::vector<Field> fields_of(const Profile& profile, const Operation& operation, double kernels_ms) {
  return {{"case", profile.spec.has(Key::model) ? profile.spec.id() : ""},
          {"backend", profile.backend},
          {"device", profile.device},
          {"threads", csv_integer(profile.threads)},
          {"node", operation.node},
          {"op", operation.op},
          {"direction", std::string(name_of(operation.direction))},
          {"kernel", operation.kernel},
          {"time_ms", csv_real(operation.time_ms)},
          {"share", csv_real(operation.time_ms / kernels_ms)},
          {"flops", csv_integer(operation.flops)},
          {"bytes", csv_integer(operation.bytes)},
          {"intensity", csv_real(operation.intensity())},
          {"gflops_per_s", csv_real(operation.gflops_per_s())},
          {"step_ms", csv_real(profile.step_ms)},
          {"peak_gflops_per_s", csv_real(profile.peak_gflops_per_s)},
          {"bandwidth_gb_per_s", csv_real(profile.bandwidth_gb_per_s)},
          {"library", profile.library},
          {"shapes", operation.shapes},
          {"benchdnn", operation.benchdnn},
          {"kernel_ms", text_of(operation.parts)},
          {"name", profile.spec.name}};
}

std::vector<std::string> cells_of(const std::vector<Field>& fields, std::string Field::* part) {
  std::vector<std::string> cells;
  cells.reserve(fields.size());
  for (const Field& field : fields) cells.push_back(field.*part);
  return cells;
}

class Line {
 public:
  Line(const CsvTable& table, std::size_t row) : table_(table), row_(row) {}

  /// Without its operations.
  Profile profile() const {
    try {
      Case spec = read_id(text("case"));
      spec.name = text("name");
      return {.spec = spec,
              .backend = text("backend"),
              .device = text("device"),
              .threads = integer("threads"),
              .library = text("library"),
              .peak_gflops_per_s = real("peak_gflops_per_s"),
              .bandwidth_gb_per_s = real("bandwidth_gb_per_s"),
              .step_ms = time("step_ms")};
    } catch (const ModelError& error) {
      table_.refuse(row_, fmt::format("case: {}", error.what()));
    }
  }

  Operation operation() const {
    const auto direction = from_name<Direction>(lower_case(text("direction")));
    if (!direction) {
      table_.refuse(row_, fmt::format("direction must be one of {}, not {}",
                                      fmt::join(names(Direction{}), ", "), in_quotes(text("direction"))));
    }
    return {text("node"),     text("op"),       *direction,     text("kernel"),   time("time_ms"),
            integer("flops"), integer("bytes"), text("shapes"), text("benchdnn"), parts()};
  }

 private:
  std::vector<KernelPart> parts() const {
    const std::string cell = text("kernel_ms");
    std::vector<KernelPart> found;
    for (const std::string_view entry : split(cell, ';')) {
      const std::size_t colon = entry.rfind(':');
      const auto time_ms = parse_real(trimmed(entry.substr(colon + 1)));
      if (colon == std::string_view::npos || !(time_ms >= 0))
        table_.refuse(row_, fmt::format("kernel_ms must list NAME: TIME, not {}", in_quotes(trimmed(entry))));
      found.push_back({std::string(trimmed(entry.substr(0, colon))), *time_ms});
    }
    return found;
  }

  std::string text(std::string_view column) const {
    return std::string(trimmed(table_.text(row_, table_.find(column))));
  }
  std::optional<double> real(std::string_view column) const { return table_.real(row_, table_.find(column)); }
  std::optional<std::int64_t> integer(std::string_view column) const {
    return table_.integer(row_, table_.find(column));
  }
  double time(std::string_view column) const {
    const double value = real(column).value_or(-1);
    if (value < 0)
      table_.refuse(row_, fmt::format("{} must be 0 or more, not {}", column, in_quotes(text(column))));
    return value;
  }

  const CsvTable& table_;
  std::size_t row_;
};

}  // namespace

std::vector<std::string> profile_columns() { return cells_of(fields_of({}, {}, 1), &Field::first); }

std::vector<std::vector<std::string>> profile_fields(const Profile& profile) {
  const double kernels_ms = profile.kernels_ms();
  std::vector<std::vector<std::string>> rows;
  rows.reserve(profile.operations.size());
  for (const Operation& operation : profile.operations)
    rows.push_back(cells_of(fields_of(profile, operation, kernels_ms), &Field::second));
  return rows;
}

std::string profile_header() { return csv_line(profile_columns()); }

std::string profile_lines(const Profile& profile) {
  std::string text;
  for (const auto& fields : profile_fields(profile)) text += csv_line(fields);
  return text;
}

bool holds_profiles(std::string_view bytes) {
  const std::string start = lower_case(bytes.substr(0, 8192));
  for (const std::string_view line : split(start, '\n')) {
    const auto has = [&](std::string_view word) { return line.find(word) != std::string_view::npos; };
    if (has("case") && has("backend") && (has("direction") || has("status"))) return !has("status");
  }
  return false;
}

std::vector<Profile> parse_profiles(const std::string& name, std::string bytes) {
  const CsvTable table(name, std::move(bytes), {"case", "backend", "direction", "time_ms", "step_ms"});
  std::vector<Profile> profiles;
  std::map<std::tuple<std::string, PlatformKey, std::string, double>, std::size_t> indices;
  for (std::size_t row = 0; row < table.size(); ++row) {
    const Line line(table, row);
    Profile profile = line.profile();
    const auto [entry, is_new] = indices.try_emplace(
        {profile.spec.id(), platform_of(profile), profile.library, profile.step_ms}, profiles.size());
    if (is_new) profiles.push_back(std::move(profile));
    profiles[entry->second].operations.push_back(line.operation());
  }
  return profiles;
}

}  // namespace dnnsweep
