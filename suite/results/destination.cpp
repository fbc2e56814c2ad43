#include "suite/results/destination.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>
#include <tuple>

#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/merge_checks.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

bool has_content(const fs::path& path) {
  std::error_code ignored;
  return !is_standard_output(path) && is_regular_file(path, ignored) && !fs::is_empty(path, ignored);
}

bool first_line_has(const fs::path& path, std::string_view column) {
  std::array<char, 1 << 16> line{};
  std::ifstream(path).getline(line.data(), line.size());
  return std::string_view(line.data()).find(column) != std::string_view::npos;
}

/// Results that cannot be read, such as those of an interrupted run, are recognised by their header.
bool holds_measurements(const fs::path& path) {
  try {
    return std::ranges::any_of(read_results(path), [](const Row& row) { return row.source != "imported"; });
  } catch (const InputError&) {
    return first_line_has(path, "step_ms_min");
  }
}

/// Identifies a measurement: its case, platform, run and time.
using Measurement = std::tuple<std::string, PlatformKey, std::string>;

Measurement measurement_of(const Row& row) {
  return {row.id, platform_of(row), fmt::format("{}\n{:.6g}", row.run_id, row.step_ms.value_or(0))};
}

/// Identifies a failure, which any row of the same case, backend and thread count replaces.
Measurement attempt_of(const Row& row) { return {row.request_id(), platform_without_device(row), ""}; }

}  // namespace

void check_destination(const fs::path& output, const std::vector<std::string>& inputs, MayReplace replaces) {
  if (is_standard_output(output)) return;
  const auto refusal = [&](std::string_view cause) {
    return InputError(fmt::format("{}: {}", output.string(), cause));
  };
  std::error_code ignored;
  if (is_directory(output, ignored)) throw refusal("cannot write: it is a folder; name a file");
  if (!exists(output, ignored) && access(absolute(output).parent_path().c_str(), W_OK) != 0) {
    throw refusal("cannot write: its folder does not exist or is read-only");
  }
  if (!is_regular_file(output, ignored)) return;
  for (const std::string& input : inputs) {
    if (fs::equivalent(input, output, ignored)) throw refusal("is also an input; name another file");
  }
  if (replaces == MayReplace::all_but_measurements && holds_measurements(output)) {
    throw refusal("holds measured results, which would be lost; name another file");
  }
  if (replaces == MayReplace::plan && has_content(output) && !first_line_has(output, "estimated_s")) {
    throw refusal("exists and is not a plan; remove it, or name another file");
  }
}

void check_nothing_lost(const fs::path& output, std::span<const Row> rows) {
  if (!has_content(output)) return;
  const auto refusal = [&](std::string_view cause) {
    return InputError(fmt::format("{} {}; name another file, or pass --overwrite", output.string(), cause));
  };
  std::vector<Row> old_rows;
  try {
    old_rows = parse_complete_rows(output.string(), read_bytes(output)).rows;
  } catch (const InputError&) {
    throw refusal("exists, and cannot be read as results");
  }
  std::set<Measurement> kept;
  for (const Row& row : rows) kept.insert({measurement_of(row), attempt_of(row)});
  const std::size_t lost = std::ranges::count_if(old_rows, [&](const Row& row) {
    return !kept.contains(is_failure(row.status) ? attempt_of(row) : measurement_of(row));
  });
  if (lost > 0) throw refusal(fmt::format("has {} that would be lost", counted(lost, "row")));

  const std::vector<std::string> columns = extra_columns(rows);
  for (const std::string& column : extra_columns(old_rows)) {
    if (std::ranges::count(columns, column) != 0) continue;
    throw refusal(fmt::format("has a column {} that would be lost", in_quotes(column)));
  }
}

}  // namespace dnnsweep
