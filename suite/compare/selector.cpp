#include "suite/compare/selector.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr auto row_keys =
    name_list("backend", "device", "device_id", "threads", "host", "run_id", "tag", "name");

}  // namespace

Side side_of(std::span<const InputFile> files) {
  Side side;
  for (const InputFile& file : files) {
    Source& source = side.emplace_back(file.name);
    for (const Row& row : file.rows) source.rows.push_back(&row);
  }
  return side;
}

Selector::Selector(std::string_view text) {
  const std::size_t equals = text.find('=');
  const bool bare = equals == std::string_view::npos;
  key_ = bare ? "backend" : snake_case(text.substr(0, equals));
  value_ = trimmed(bare ? text : text.substr(equals + 1));
  if (std::ranges::count(row_keys, key_) == 0 && !from_name<Key>(key_)) {
    throw InputError(fmt::format("cannot select by {}: use {}, or a key of a case such as precision",
                                 in_quotes(key_), fmt::join(row_keys, ", ")));
  }
}

std::string Selector::value_in(const Row& row) const {
  if (key_ == "backend") return row.backend;
  if (key_ == "device") return row.device;
  if (key_ == "device_id") return row.device_id;
  if (key_ == "threads") return csv_integer(row.threads);
  if (key_ == "host") return row.host;
  if (key_ == "run_id") return row.run_id;
  if (key_ == "tag") return row.tags;
  if (key_ == "name") return row.spec.name;
  return to_text(row.spec.get(*from_name<Key>(key_)));
}

bool Selector::matches(const Row& row) const {
  const std::string value = lower_case(value_in(row));
  const std::string wanted = lower_case(value_);
  if (key_ == "device" || key_ == "device_id") return value.find(wanted) != std::string::npos;
  if (key_ == "batch" && wanted == max_batch) return row.has_searched_batch();
  if (key_ == "tag") return std::ranges::count(split(value, ';'), wanted) != 0;
  if (key_ == "learning_rate") return parse_real(value) && parse_real(value) == parse_real(wanted);
  return value == wanted;
}

void Selector::apply(Side& side) const {
  constexpr std::size_t most_listed = 12;
  for (Source& source : side) {
    std::set<std::string> others;
    std::erase_if(source.rows, [&](const Row* row) {
      if (matches(*row)) return false;
      if (others.size() < most_listed) others.insert(in_quotes(value_in(*row)));
      return true;
    });
    if (source.rows.empty() && !others.empty()) {
      throw InputError(fmt::format("{}: no row has {} {}, only {}", source.name, key_, in_quotes(value_),
                                   fmt::join(others, ", ")));
    }
  }
}

std::vector<Pair> select_and_join(std::span<const InputFile> files, const Selection& selection) {
  if (files.size() == 1 && (selection.baseline.empty() || selection.candidate.empty()))
    throw InputError("name a second file, or two sides within this one with --base and --new");
  Side baseline = side_of(files.size() == 1 ? files : files.first(files.size() - 1));
  Side candidate = side_of(files.last(1));
  const std::vector<Selector> of_baseline(selection.baseline.begin(), selection.baseline.end());
  for (const Selector& selector : of_baseline) selector.apply(baseline);
  std::vector<std::string> ignored = selection.ignored;
  for (const std::string& text : selection.candidate) {
    const Selector selector(text);
    selector.apply(candidate);
    const bool on_both = std::ranges::count(of_baseline, selector.key(), &Selector::key) != 0;
    if (on_both && from_name<Key>(selector.key())) ignored.push_back(selector.key());
  }
  return join(baseline, candidate, ignored);
}

}  // namespace dnnsweep
