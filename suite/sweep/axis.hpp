// The values of one key: a value, a list or a range.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "models/case.hpp"
#include "suite/sweep/yaml.hpp"

namespace dnnsweep {

/// A range in steps is kept as such, so that a grid can be counted, refused or sampled without listing it.
class Axis {
 public:
  /// `count` values from `first` on; more than one only of whole numbers, none of them negative.
  void add(const Value& first, std::int64_t step = 0, std::int64_t count = 1);

  std::int64_t size() const { return runs_.empty() ? 0 : runs_.back().before + runs_.back().count; }
  Value operator[](std::int64_t index) const;
  Value smallest() const;
  Value largest() const;
  bool contains(const Value& value) const;

 private:
  struct Run {
    Value first;
    std::int64_t step;
    std::int64_t count;
    std::int64_t before;  // values in earlier runs
  };
  std::vector<Run> runs_;
  std::set<Value> singles_;  // the runs of one value
  std::vector<Run> ranges_;  // the others
};

using Axes = std::map<Key, Axis>;

/// A key that takes whole numbers, with the least and the most of them.
struct WholeKey {
  std::string_view name;
  std::int64_t least;
  std::int64_t most;
};

/// Why a worker cannot train with this learning rate; empty if it can. Stored results are not checked.
std::string why_unusable_rate(double rate);

/// Each throws InputError, naming the place and what the key takes. An axis is never empty.
Axis read_axis(Key key, const Yaml& node);
Axis read_axis(const WholeKey& key, const Yaml& node);
std::int64_t read_whole(const WholeKey& key, const Yaml& node);

}  // namespace dnnsweep
