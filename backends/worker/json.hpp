// The protocol's types as JSON. An absent or null field keeps its default, so fields may be added.
#pragma once

#include <nlohmann/json.hpp>

#include "backends/worker/protocol.hpp"

namespace dnnsweep {

using Json = nlohmann::json;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define DNNSWEEP_JSON(Type)                    \
  void to_json(Json& json, const Type& value); \
  void from_json(const Json& json, Type& value)
// NOLINTEND(bugprone-macro-parentheses)

DNNSWEEP_JSON(Fill);
DNNSWEEP_JSON(Tensor);
DNNSWEEP_JSON(Node);
DNNSWEEP_JSON(Graph);
DNNSWEEP_JSON(ModelSource);
DNNSWEEP_JSON(Placement);
DNNSWEEP_JSON(RankSetup);
DNNSWEEP_JSON(PrecisionSupport);
DNNSWEEP_JSON(Description);
DNNSWEEP_JSON(LoadOptions);
DNNSWEEP_JSON(Loaded);
DNNSWEEP_JSON(Sample);
DNNSWEEP_JSON(KernelTime);
DNNSWEEP_JSON(Ceilings);

#undef DNNSWEEP_JSON

/// Serialises to one line. Bytes that are not UTF-8 are replaced.
std::string to_line(const Json& json);

/// JSON has no infinity and no NaN: they are written as null, which is read as NaN.
double number_or_nan(const Json& json);

}  // namespace dnnsweep

template <dnnsweep::Named E>
struct nlohmann::adl_serializer<E> {
  static void to_json(json& out, E value) { out = dnnsweep::name_of(value); }
  static void from_json(const json& in, E& value) {
    const auto found = dnnsweep::from_name<E>(in.get<std::string>());
    if (!found) throw std::runtime_error("unknown word " + in.dump());
    value = *found;
  }
};
