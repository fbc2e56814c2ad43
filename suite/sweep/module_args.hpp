// The keyword arguments of a module, each of which is swept like a key.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "suite/sweep/axis.hpp"

namespace dnnsweep {

struct ArgValue {
  std::string text;  // as in an id
  std::string json;
};

/// The values of each argument, by its name.
using ModuleArgs = std::map<std::string, std::vector<ArgValue>>;

/// Throws InputError.
ModuleArgs read_module_args(const Yaml& map);

/// One value of the key `args` for each combination, such as depth:4+width:64. Cases can then be built with
/// them. Throws InputError, at `place`, if they are too many.
Axis combine_args(const ModuleArgs& args, const Yaml& place);

/// Whether a case's `args` include all the arguments of one of the rule's combinations.
bool matches_args(const Axis& rule, const Value& args);

}  // namespace dnnsweep
