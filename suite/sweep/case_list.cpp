#include "suite/sweep/case_list.hpp"

#include <utility>

namespace dnnsweep {

bool CaseList::add(const Case& spec) {
  cases_.push_back(spec);
  if (indices_.insert(cases_.size() - 1).second) return true;
  cases_.pop_back();
  return false;
}

std::vector<Case> CaseList::take() {
  indices_.clear();
  return std::exchange(cases_, {});
}

}  // namespace dnnsweep
