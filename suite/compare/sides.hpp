// The two sides of a comparison: reading their files and choosing their rows.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "suite/results/platform_key.hpp"
#include "suite/results/prices.hpp"
#include "suite/results/profile.hpp"
#include "suite/results/row.hpp"

namespace dnnsweep {

/// Shared, because both sides may come from one large file.
using RowPointer = std::shared_ptr<const Row>;

/// The rows of one file.
struct Source {
  std::string name;
  std::vector<RowPointer> rows;
  /// For a file of profiles, each of which has a row with only its case and its platform.
  std::map<const Row*, std::shared_ptr<const Profile>> profiles = {};
};

/// Several sources are several runs of the same cases.
using Side = std::vector<Source>;

Source make_source(std::string name, std::vector<Row> rows);
/// Throws InputError, also for a file that is named twice.
Side read_side(const std::vector<std::string>& files, Prices& prices);

/// KEY=VALUE, or a backend's name alone.
class Selector {
 public:
  /// Throws InputError.
  explicit Selector(std::string_view text);

  const std::string& key() const { return key_; }
  /// Removes the rows that do not match. Throws InputError, with the values on offer, if none is left.
  void apply(Side& side) const;

 private:
  std::string value_in(const Row& row) const;
  bool matches(const Row& row) const;

  std::string key_;
  std::string value_;
};

}  // namespace dnnsweep
