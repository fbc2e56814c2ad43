#pragma once

#include <cstddef>
#include <span>
#include <unordered_set>
#include <vector>

#include "models/case.hpp"

namespace dnnsweep {

/// Distinct cases, in the order in which they were first added.
class CaseList {
 public:
  CaseList() = default;
  CaseList(const CaseList&) = delete;
  CaseList& operator=(const CaseList&) = delete;

  /// False if it is there already.
  bool add(const Case& spec);
  std::span<const Case> cases() const { return cases_; }
  /// Leaves the list empty.
  std::vector<Case> take();

 private:
  /// Hashes and compares indices into the list by the cases at them.
  struct ByCase {
    const std::vector<Case>* cases;

    std::size_t operator()(std::size_t index) const { return (*cases)[index].hash(); }
    bool operator()(std::size_t a, std::size_t b) const { return (*cases)[a] == (*cases)[b]; }
  };

  std::vector<Case> cases_;
  std::unordered_set<std::size_t, ByCase, ByCase> indices_{0, ByCase{&cases_}, ByCase{&cases_}};
};

}  // namespace dnnsweep
