#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace dnnsweep {

/// Appends the item unless the list has it. It searches the list, which should be short.
template <class Item>
void add_once(std::vector<Item>& list, typename std::vector<Item>::value_type item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(std::move(item));
}

}  // namespace dnnsweep
