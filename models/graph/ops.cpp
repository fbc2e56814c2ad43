#include "models/graph/ops.hpp"

#include <type_traits>
#include <utility>

namespace dnnsweep {
namespace {

std::vector<TensorId> list_operands(const Op& op, bool with_caches) {
  std::vector<TensorId> ids;
  const auto each_field = [&]<class Field>(const char*, const Field& field, FieldRule rule) {
    if (rule.is_cache && !with_caches) return;
    if constexpr (std::is_same_v<Field, TensorId>) {
      ids.push_back(field);
    } else if constexpr (std::is_same_v<Field, std::optional<TensorId>>) {
      if (field) ids.push_back(*field);
    } else if constexpr (std::is_same_v<Field, std::vector<TensorId>>) {
      ids.insert(ids.end(), field.begin(), field.end());
    }
  };
  std::visit([&](const auto& each) { each.fields(each, each_field); }, op);
  return ids;
}

}  // namespace

std::string_view op_name(const Op& op) {
  return std::visit([](const auto& each) { return each.name; }, op);
}

OpTraits traits_of(const Op& op) {
  return std::visit(
      [](const auto& each) -> OpTraits {
        if constexpr (requires { each.traits(); }) return each.traits();
        return {};
      },
      op);
}

std::vector<TensorId> operands(const Op& op) { return list_operands(op, true); }

std::vector<TensorId> operands_but_caches(const Op& op) { return list_operands(op, false); }

const Loss* as_loss(const Op& op) {
  return std::visit(
      []<class Each>(const Each& each) -> const Loss* {
        if constexpr (std::is_base_of_v<Loss, Each>) return &each;
        return nullptr;
      },
      op);
}

Loss* as_loss(Op& op) { return const_cast<Loss*>(as_loss(std::as_const(op))); }

}  // namespace dnnsweep
