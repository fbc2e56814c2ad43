#include "suite/compare/sides.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/profile_file.hpp"

namespace dnnsweep {
namespace {

constexpr auto row_keys = name_list("backend", "device", "device_id", "threads", "host", "run_id", "tag");

Source source_of_profiles(const std::string& file, std::vector<Profile> profiles) {
  std::vector<Row> rows;
  for (const Profile& profile : profiles) {
    Row& row = rows.emplace_back();
    row.spec = profile.spec;
    row.id = profile.spec.id();
    row.backend = profile.backend;
    row.device = profile.device;
    row.threads = profile.threads;
    row.run_id = fmt::format("{} {}", file, rows.size());
  }
  Source source = make_source(file, std::move(rows));
  for (std::size_t i = 0; i < profiles.size(); ++i)
    source.profiles[source.rows[i].get()] = std::make_shared<const Profile>(std::move(profiles[i]));
  return source;
}

Source read_source(const std::string& file, Prices& prices) {
  std::string bytes = read_bytes(file);
  if (holds_profiles(bytes)) return source_of_profiles(file, parse_profiles(file, std::move(bytes)));
  std::vector<Row> rows = parse_results(file, std::move(bytes));
  prices.apply(rows);
  return make_source(file, std::move(rows));
}

}  // namespace

Source make_source(std::string name, std::vector<Row> rows) {
  const auto owner = std::make_shared<const std::vector<Row>>(std::move(rows));
  Source source{.name = std::move(name), .rows = {}};
  source.rows.reserve(owner->size());
  for (const Row& row : *owner) source.rows.emplace_back(owner, &row);
  return source;
}

Side read_side(const std::vector<std::string>& files, Prices& prices) {
  Side side;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const auto& file : files) {
    if (struct stat status{};
        stat(file.c_str(), &status) == 0 && !seen.emplace(status.st_dev, status.st_ino).second) {
      throw InputError(fmt::format("{} is given twice; each file counts as a run of its own", file));
    }
    side.push_back(read_source(file, prices));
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
    std::erase_if(source.rows, [&](const RowPointer& row) {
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

}  // namespace dnnsweep
