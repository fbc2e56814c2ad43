#include "models/family.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace dnnsweep {

Value Hyperparameter::default_value() const {
  const KeyInfo& info = key_info(key);
  if (default_number != 0) return checked_value(info, default_number);
  const bool optional = info.type.kind == ValueType::Kind::boolean || info.default_in == DefaultIn::no_id;
  if (!optional) return {};
  if (info.type.kind == ValueType::Kind::integer && !derived.value) return info.type.min;
  return choices(key).empty() ? Value() : Value(choices(key).front());
}

std::string Hyperparameter::description() const {
  std::string text(meaning);
  if (!choices(key).empty()) text += fmt::format(": {}", fmt::join(choices(key), ", "));
  if (default_value().index() != 0) text += fmt::format(" (default {})", to_text(default_value()));
  if (derived.value) text += fmt::format(" (default {})", derived.formula);
  if (only_with) text += fmt::format(" (required with {})", name_of(*only_with));
  return text;
}

std::string Hyperparameter::why_inapplicable() const {
  return fmt::format("{0} needs {1} above 0; give {1}, or leave out {0}", name_of(key),
                     name_of(only_with.value()));
}

const Hyperparameter* Family::find(Key key) const {
  const auto found = std::ranges::find(hyperparameters, key, &Hyperparameter::key);
  return found == hyperparameters.end() ? nullptr : &*found;
}

bool Family::constrains(Key key) const { return std::ranges::count(constraints, key, &Constraint::key) != 0; }

std::span<const Family> families() {
  static const std::vector<Family> all{fc_family(),
                                       cnn_family(),
                                       rnn_family(),
                                       transformer_family(),
                                       llama_family(),
                                       resnet50_family(),
                                       densenet121_family(),
                                       squeezenet_family(),
                                       mobilenet_family(),
                                       retinanet_family(),
                                       transformer_base_family(),
                                       graph_family(),
                                       hf_family(),
                                       module_family()};
  return all;
}

std::span<const std::string_view> model_names() {
  static const auto all = [] {
    std::vector<std::string_view> list;
    for (const Family& family : families()) list.push_back(family.name);
    return list;
  }();
  return all;
}

const Family& family_of(const Case& spec) {
  if (!spec.has(Key::model)) throw ModelError("a case needs a model");
  return families()[spec[Key::model] - 1];
}

Case with_defaults(Case spec) {
  const Family& family = family_of(spec);
  for (const Key key : all_keys) {
    if (spec.has(key) && !family.takes(key))
      throw ModelError(fmt::format("{} takes no {}", family.name, name_of(key)));
  }
  for (const Hyperparameter& each : family.hyperparameters) {
    if (!spec.has(each.key)) spec.set(each.key, each.default_value());
    if (!spec.has(each.key) && each.required())
      throw ModelError(fmt::format("{} needs {} ({})", family.name, name_of(each.key), each.description()));
    if (!spec.has(each.key) && each.only_with && each.applies_to(spec))
      throw ModelError(fmt::format("{} with {} needs {} ({})", family.name, name_of(*each.only_with),
                                   name_of(each.key), each.meaning));
  }
  if (!spec.has(Key::batch))
    throw ModelError(fmt::format("{} needs batch (examples in a step)", family.name));
  return spec;
}

void derive_defaults(Case& spec) {
  for (const Hyperparameter& each : family_of(spec).hyperparameters) {
    if (!each.applies_to(spec)) spec.set(each.key, {});
    if (!each.derived.value || spec.has(each.key)) continue;
    if (const std::int64_t value = each.derived.value(spec); value != 0) spec.set(each.key, value);
  }
}

Case complete(Case spec) {
  spec = with_defaults(spec);
  for (const Hyperparameter& each : family_of(spec).hyperparameters) {
    if (spec.has(each.key) && !each.applies_to(spec)) throw ModelError(each.why_inapplicable());
  }
  derive_defaults(spec);
  for (const Hyperparameter& each : family_of(spec).hyperparameters) {
    if (spec.has(each.key) || each.optional || !each.applies_to(spec)) continue;
    throw ModelError(fmt::format("{} needs {} where its default, {}, is not an integer", spec.model(),
                                 name_of(each.key), each.derived.formula));
  }
  if (!family_of(spec).supports(spec.settings().mode))
    throw ModelError(fmt::format("{} has no {} mode; only transformer, llama and hf have", spec.model(),
                                 name_of(spec.settings().mode)));
  if (!spec.settings().precision_fits_mode())
    throw ModelError(fmt::format("{} is not defined for training; set mode to infer, prefill or decode",
                                 name_of(spec.settings().precision)));
  if (spec[Key::batch] % spec.settings().rank_count() != 0)
    throw ModelError(fmt::format("batch must divide by ranks, and {} does not divide by {}", spec[Key::batch],
                                 spec.settings().ranks));
  return spec;
}

Graph build_graph(const Case& spec) {
  Builder builder(spec.settings());
  family_of(spec).build(builder, complete(spec));
  return builder.finish();
}

}  // namespace dnnsweep
