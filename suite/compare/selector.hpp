// Choosing the two sides of a comparison among the rows of the files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "suite/compare/join.hpp"
#include "suite/results/inputs.hpp"

namespace dnnsweep {

/// A source for each file, with all its rows.
Side side_of(std::span<const InputFile> files);

/// KEY=VALUE, or a backend's name alone.
class Selector {
 public:
  /// Throws InputError.
  explicit Selector(std::string_view text);

  const std::string& key() const { return key_; }
  bool matches(const Row& row) const;
  /// Removes the rows that do not match. Throws InputError, with the values on offer, if a source has none
  /// left.
  void apply(Side& side) const;

 private:
  std::string value_in(const Row& row) const;

  std::string key_;
  std::string value_;
};

struct Selection {
  std::vector<std::string> baseline;  // each a Selector
  std::vector<std::string> candidate;
  std::vector<std::string> ignored;  // a key by which both sides are selected is ignored as well
};

/// The files are BASE... NEW, or one that holds both sides. Throws InputError.
std::vector<Pair> select_and_join(std::span<const InputFile> files, const Selection& selection);

}  // namespace dnnsweep
