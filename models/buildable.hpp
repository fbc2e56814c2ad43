// Finds which of many cases can be built, without building a graph for each.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "models/case.hpp"

namespace dnnsweep {

/// The key whose value is valid alone but conflicts with the model or with other keys, if there is one.
/// `spec` has been through with_defaults() and derive_defaults().
std::optional<Key> find_conflict(const Case& spec);

/// The error from building the case and counting its work; empty if there is none.
std::string build_error(const Case& spec);

/// The first case that is too deep or whose counts overflow, or null. No case may have a conflict.
const Case* find_oversized(std::span<const Case> cases);

}  // namespace dnnsweep
