#include "suite/results/csv_import.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "models/family.hpp"
#include "suite/io/cell_order.hpp"
#include "suite/io/csv_table.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/spelling.hpp"
#include "suite/io/summary_rows.hpp"
#include "suite/io/words.hpp"
#include "suite/results/case_columns.hpp"
#include "suite/results/platform_key.hpp"

namespace dnnsweep {
namespace {

constexpr auto timings =
    name_list("step_s", "step_ms", "step_us", "steps_per_s", "examples_per_s", "tokens_per_s");
constexpr auto platform_fields = name_list("backend", "device", "threads", "host");

using Assignments = std::map<std::string, std::string, std::less<>>;

Assignments parse_assignments(std::span<const std::string> options, std::string_view flag,
                              bool with_timings) {
  std::vector<std::string_view> known(key_names.begin(), key_names.end());
  for (const Key key : {Key::digest, Key::args}) std::erase(known, name_of(key));
  known.emplace_back("name");
  known.insert(known.end(), platform_fields.begin(), platform_fields.end());
  if (with_timings) known.insert(known.end(), timings.begin(), timings.end());
  Assignments all;
  for (const std::string& option : options) {
    const auto refuse = [&](std::string_view cause) {
      throw InputError(fmt::format("{} {}: {}", flag, one_line(option), cause));
    };
    const std::size_t equals = option.find('=');
    if (equals == std::string::npos)
      refuse(with_timings ? "write it as KEY=COLUMN" : "write it as KEY=VALUE");
    const std::string written = snake_case(option.substr(0, equals));
    const std::string key = std::ranges::count(known, written) != 0 ? written : canonical_key(written);
    if (std::ranges::count(known, key) == 0) {
      const std::string meant = suggestion(key, known);
      refuse("unknown key" +
             (meant.empty() ? fmt::format("; the keys are {}", fmt::join(known, ", ")) : meant));
    }
    if (!all.emplace(key, trimmed(option.substr(equals + 1))).second) refuse(key + " is given twice");
  }
  return all;
}

Value value_of(Key key, std::string_view text) {
  if (const auto choice = choices(key).empty() ? std::nullopt : canonical_choice(key, text)) return *choice;
  const auto integer = parse_integer(text);
  if (key_info(key).type.kind == ValueType::Kind::boolean && (integer == 0 || integer == 1))
    return choices(key)[*integer];
  if (integer) return checked_value(key_info(key), *integer);
  return checked_value(key_info(key), parse_real(text) ? Value(*parse_real(text)) : Value(text));
}

CsvTable read_table(const std::string& path, const Assignments& columns) {
  std::vector<std::string> required;
  for (const auto& [key, column] : columns) required.push_back(snake_case(column));
  return CsvTable::read(path, {required.begin(), required.end()});
}

class Importer {
 public:
  Importer(const std::string& path, Row shared, const CsvMapping& mapping)
      : shared_(std::move(shared)),
        columns_(parse_assignments(mapping.columns, "--column", true)),
        constants_(parse_assignments(mapping.constants, "--set", false)),
        timing_(find_timing()),
        table_(read_table(path, columns_)) {
    for (const auto& [name, column] : columns_) indices_[name] = table_.find(snake_case(column));
    for (const auto& [name, text] : constants_) {
      try {
        if (columns_.contains(name)) throw ModelError("--column gives it too");
        if (const auto key = from_name<Key>(name)) value_of(*key, text);
      } catch (const ModelError& error) {
        throw InputError(fmt::format("--set {}: {}", name, error.what()));
      }
    }
    if (!has("model")) throw InputError("give the model with --set model=NAME or --column model=COLUMN");
  }

  const CsvTable& table() const { return table_; }
  bool has(std::string_view name) const { return columns_.contains(name) || constants_.contains(name); }

  std::set<std::size_t> mapped_columns() const {
    std::set<std::size_t> mapped;
    for (const auto& [name, column] : indices_) mapped.insert(*column);
    return mapped;
  }

  /// Nothing if the row has no time above 0. Throws ModelError, or InputError for a cell that is no number.
  std::optional<Row> read(std::size_t index) const {
    const auto timing = table_.real(index, indices_.at(timing_));
    if (!(timing > 0)) return std::nullopt;
    Row row = shared_;
    row.spec = read_case(index);
    // The host and the threads may stay empty, as nothing would take their place.
    for (const char* name : {"backend", "device"}) require_value(index, name);
    for (const auto& [name, member] :
         {std::pair("backend", &Row::backend), {"device", &Row::device}, {"host", &Row::host}}) {
      if (!text(index, name).empty()) row.*member = one_line(text(index, name));
    }
    if (const std::string_view cell = text(index, "threads");
        !cell.empty() && !is_missing(index, "threads")) {
      row.threads =
          indices_.contains("threads") ? table_.integer(index, indices_.at("threads")) : parse_integer(cell);
      if (!(row.threads > 0)) throw ModelError("threads must be 1 or more, not " + in_quotes(cell));
    }
    count_imported_work(row);
    set_imported_time(row, step_ms(row.spec, *timing));
    return row;
  }

 private:
  std::string find_timing() const {
    std::vector<std::string_view> given;
    std::ranges::copy_if(timings, std::back_inserter(given),
                         [&](std::string_view name) { return columns_.contains(name); });
    if (given.size() == 1) return std::string(given[0]);
    throw InputError(
        fmt::format("give the time or the rate with one --column, as one of {}", fmt::join(timings, ", ")));
  }

  std::string_view text(std::size_t index, std::string_view name) const {
    if (const auto constant = constants_.find(name); constant != constants_.end()) return constant->second;
    const auto column = indices_.find(name);
    return column == indices_.end() ? "" : trimmed(table_.text(index, column->second));
  }

  Case read_case(std::size_t index) const {
    Case spec;
    require_value(index, "model");
    for (const Key key : all_keys) {
      if ((key != Key::model && !family_of(spec).takes(key)) || is_missing(index, name_of(key))) continue;
      const auto column = indices_.find(name_of(key));
      if (column != indices_.end() && choices(key).empty()) {
        spec.set(key, read_value(key_info(key), table_, index, column->second));
      } else if (const std::string_view cell = text(index, name_of(key)); !cell.empty()) {
        spec.set(key, value_of(key, cell));
      }
    }
    for (const Key key : all_keys) {
      const bool applies = key_info(key).role != KeyRole::training || spec.settings().training();
      const Hyperparameter* declared = family_of(spec).find(key);
      if (declared ? declared->applies_to(spec) : applies && !is_hyperparameter(key))
        require_value(index, name_of(key));
    }
    spec.name = one_line(text(index, "name"));
    return spec;
  }

  bool is_missing(std::size_t index, std::string_view name) const {
    const auto column = indices_.find(name);
    return column != indices_.end() && table_.is_missing(index, column->second);
  }

  void require_value(std::size_t index, std::string_view name) const {
    if (!is_missing(index, name)) return;
    throw ModelError(fmt::format("the column {} has no value; fill in the row's {}",
                                 in_quotes(table_.columns()[*indices_.find(name)->second]), name));
  }

  double step_ms(const Case& spec, double timing) const {
    if (timing_.starts_with("step_"))
      return timing * (timing_ == "step_s" ? 1e3 : timing_ == "step_us" ? 1e-3 : 1);
    const std::int64_t per_step = timing_ == "steps_per_s"    ? 1
                                  : timing_ == "tokens_per_s" ? tokens_per_step(spec)
                                                              : spec[Key::batch];
    if (per_step == 0) throw ModelError(fmt::format("{} reads no tokens", spec.model()));
    return 1e3 * static_cast<double>(per_step) / timing;
  }

  Row shared_;
  Assignments columns_;
  Assignments constants_;
  std::string timing_;
  CsvTable table_;
  std::map<std::string, std::optional<std::size_t>, std::less<>> indices_;  // of columns_
};

/// Throws InputError with the file and the line.
std::optional<Row> read_row(const Importer& importer, std::size_t index) {
  try {
    return importer.read(index);
  } catch (const ModelError& error) {
    importer.table().refuse(index, one_line(error.what()));
  }
}

std::vector<std::size_t> rows_that_pass(const CsvTable& table, std::span<const std::string> tests) {
  std::vector<std::size_t> rows(table.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (const std::string& test : tests) {
    const Condition condition(test, table.columns());
    std::erase_if(rows, [&](std::size_t row) {
      return !condition.holds_for(condition.compares_numbers() ? table.plain_text(row, condition.column())
                                                               : table.text(row, condition.column()));
    });
  }
  return rows;
}

void require_one_ceiling(std::span<const Row> rows) {
  const auto is_like_first = [&](const Row& row) {
    return row.device == rows[0].device && row.spec.settings().precision == rows[0].spec.settings().precision;
  };
  if (!(rows[0].peak_gflops_per_s || rows[0].bandwidth_gb_per_s) || std::ranges::all_of(rows, is_like_first))
    return;
  throw InputError(
      "--peak-tflops and --bandwidth-gb are of one device in one precision, and the rows have several; "
      "choose with --where");
}

}  // namespace

ImportedRows import_csv(const std::string& path, const PublishedPlatform& platform, CsvMapping mapping) {
  if (!platform.precision.empty()) mapping.constants.push_back("precision=" + platform.precision);
  Row shared = imported_row(platform);
  shared.sweep = one_line(std::filesystem::path(path).stem().string());
  const Importer importer(path, shared, mapping);
  const CsvTable& table = importer.table();
  const std::vector<std::size_t> chosen = rows_that_pass(table, mapping.conditions);
  const auto summaries = find_summary_rows(table, chosen, importer.mapped_columns());

  ImportedRows imported;
  std::map<std::string, std::size_t> passed_over;  // by the reason
  if (chosen.size() < table.size()) passed_over["that --where leaves out"] = table.size() - chosen.size();
  if (!summaries.empty()) {
    const auto [index, label] = *summaries.begin();
    passed_over[fmt::format("with a summary of other rows, such as {} in line {}", in_quotes(label),
                            table.line_of(index))] = summaries.size();
  }
  std::string first_error;
  std::set<std::tuple<std::string, PlatformKey, std::string>> seen;
  for (const std::size_t index : chosen) {
    if (summaries.contains(index)) continue;
    try {
      if (auto row = read_row(importer, index); !row) {
        ++passed_over["with a zero or missing time"];
      } else if (!seen.emplace(row->id, platform_of(*row), row->host).second) {
        ++passed_over["with a repeat of an earlier case"];
      } else {
        imported.rows.push_back(std::move(*row));
      }
    } catch (const InputError& error) {
      if (!mapping.skip_invalid)
        throw InputError(fmt::format("{}. --skip-invalid passes over such rows", error.what()));
      if (first_error.empty()) first_error = error.what();
      ++passed_over["with invalid values, such as " + first_error];
    }
  }
  for (const auto& [reason, count] : passed_over)
    imported.notes.push_back(fmt::format("passed over {} {}", counted(count, "row"), reason));
  if (imported.rows.empty())
    throw InputError(fmt::format("{}: has no row to import{}{}", path, imported.notes.empty() ? "" : "; ",
                                 fmt::join(imported.notes, "; ")));
  require_one_ceiling(imported.rows);
  for (const Key key : {Key::mode, Key::precision}) {
    if (importer.has(name_of(key))) continue;
    imported.notes.push_back(fmt::format("the {0} is taken to be {1}; change it with --set {0}=VALUE",
                                         name_of(key), to_text(Case().get(key))));
  }
  return imported;
}

}  // namespace dnnsweep
