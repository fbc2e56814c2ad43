// The values of one key: a value, a list or a range.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "models/case.hpp"
#include "suite/sweep/yaml.hpp"

namespace dnnsweep {

/// A range is stored unexpanded, so that a grid can be counted, refused or sampled without listing it. Copies
/// share their values, as every sweep has a copy of the defaults.
class Axis {
 public:
  /// `count` values from `first` on; more than one only for non-negative integers.
  void add(const Value& first, std::int64_t step = 0, std::int64_t count = 1);
  /// `count` reals, which rise or fall with their index.
  void add(std::function<double(std::int64_t)> real_at, std::int64_t count);

  std::int64_t size() const;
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
    std::function<double(std::int64_t)> real_at = {};

    Value operator[](std::int64_t index) const;
    bool contains(const Value& value) const;
  };
  struct Values {
    std::vector<Run> runs;
    std::set<Value> singles;  // the runs of one value
    std::vector<Run> ranges;  // the others
  };

  void append(Run run);

  std::shared_ptr<Values> values_ = std::make_shared<Values>();
};

using Axes = std::map<Key, Axis>;

/// A config key that takes integers, with its range.
struct IntegerKey {
  std::string_view name;
  std::int64_t min;
  std::int64_t max;
};

/// Why a worker cannot train with this learning rate; empty if it can. Stored results are not checked.
std::string why_unusable_rate(double rate);

/// Each throws InputError, naming the location and what the key takes. An axis is never empty.
Axis read_axis(const KeyInfo& key, const Yaml& node);
Axis read_axis(const IntegerKey& key, const Yaml& node);
/// They may include max_batch.
Axis read_batches(std::string_view name, const Yaml& node);
std::int64_t read_integer(const IntegerKey& key, const Yaml& node);

}  // namespace dnnsweep
