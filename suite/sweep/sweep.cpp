#include "suite/sweep/sweep.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "models/family.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

using Models = std::vector<const Family*>;

constexpr std::int64_t most_whole = std::numeric_limits<std::int64_t>::max();

/// What a sweep, the defaults or the overrides say.
struct Layer {
  Axes axes;
  std::shared_ptr<const Exclusions> exclude;
  std::optional<std::int64_t> sample;
  std::optional<std::int64_t> sample_seed;

  Layer under(const Layer& top) const {
    Layer both = top;
    both.axes.insert(axes.begin(), axes.end());
    if (!top.exclude) both.exclude = exclude;
    if (!top.sample) both.sample = sample;
    if (!top.sample_seed) both.sample_seed = sample_seed;
    return both;
  }
};

Axes read_axes(const Yaml& map) {
  Axes axes;
  for (const YamlEntry& entry : map.entries) {
    if (const auto key = from_name<Key>(entry.name)) axes.emplace(*key, read_axis(*key, *entry.value));
  }
  return axes;
}

/// A list's items, or a lone map in its place.
std::vector<YamlPtr> maps_of(const Yaml& node, std::string_view what) {
  if (node.kind == Yaml::Kind::map) return {std::make_shared<Yaml>(node)};
  node.expect(Yaml::Kind::list, what);
  return node.items;
}

/// There may be none: a script writes an empty list, and a person turns every rule into a comment.
std::vector<YamlPtr> rules_of(const Yaml& node) {
  if (node.kind == Yaml::Kind::nothing || node.kind == Yaml::Kind::list) return node.items;
  return maps_of(node, "exclude");
}

Layer read_layer(const Yaml& map, std::string_view what) {
  map.expect_keys(sweep_keys(), what);
  Layer layer;
  layer.axes = read_axes(map);
  if (const auto node = map.find("sample")) layer.sample = read_whole({"sample", 1, most_whole}, *node);
  if (const auto node = map.find("sample_seed"))
    layer.sample_seed = read_whole({"sample_seed", 0, most_whole}, *node);
  if (const auto node = map.find("exclude")) {
    const auto rules = std::make_shared<Exclusions>();
    for (const YamlPtr& rule : rules_of(*node)) {
      rule->expect_keys(names(Key{}), "a rule of exclude");
      if (rule->entries.empty()) rule->refuse("an empty rule would exclude every case");
      rules->add(read_axes(*rule));
    }
    layer.exclude = rules;
  }
  return layer;
}

Models models_of(const Axes& axes) {
  Models models;
  const auto named = axes.find(Key::model);
  for (std::int64_t i = 0; named != axes.end() && i < named->second.size(); ++i) {
    const Family* family =
        &*std::ranges::find(families(), std::get<std::string_view>(named->second[i]), &Family::name);
    if (std::ranges::count(models, family) == 0) models.push_back(family);
  }
  return models;
}

/// Refuses a hyperparameter that none of the models has.
void check_taken(const Yaml& map, const Models& models) {
  for (const YamlEntry& entry : map.entries) {
    const auto key = from_name<Key>(entry.name);
    if (!key || std::ranges::any_of(models, [&](const Family* family) { return family->takes(*key); }))
      continue;
    if (models.size() > 1) entry.key->refuse(fmt::format("none of the models takes {}", entry.name));
    std::vector<std::string_view> taken;
    for (const Hyperparameter& each : models.front()->hyperparameters) taken.push_back(name_of(each.key));
    entry.key->refuse(fmt::format("{} takes no {}; its hyperparameters are {}", models.front()->name,
                                  entry.name, fmt::join(taken, ", ")));
  }
}

void check_sweep_keys(const Yaml& node, const Models& models) {
  check_taken(node, models);
  if (const auto exclude = node.find("exclude")) {
    for (const YamlPtr& rule : rules_of(*exclude)) check_taken(*rule, models);
  }
}

Axes make_grid(const Yaml& node, Axes axes, const Family& family) {
  std::erase_if(axes,
                [&](const auto& axis) { return axis.first == Key::model || !family.takes(axis.first); });
  axes[Key::model].add(family.name);
  for (const auto& [key, meaning, fallback] : family.hyperparameters) {
    if (axes.contains(key)) continue;
    if (fallback == 0) node.refuse(fmt::format("{} needs {} ({})", family.name, name_of(key), meaning));
    axes[key].add(fallback);
  }
  if (!axes.contains(Key::batch))
    node.refuse(fmt::format("{} needs batch (examples in a step)", family.name));
  return axes;
}

/// Overriding `model` picks the sweeps that have it. Only where none has does it replace their own.
Models chosen_models(const Models& own, const Models& wanted, const Models& in_config) {
  if (wanted.empty()) return own;
  Models chosen = wanted;
  std::erase_if(chosen, [&](const Family* family) {
    return std::ranges::count(own, family) == 0 && std::ranges::count(in_config, family) != 0;
  });
  return chosen;
}

void add_new(Models& models, const Models& more) {
  for (const Family* family : more) {
    if (std::ranges::count(models, family) == 0) models.push_back(family);
  }
}

}  // namespace

std::span<const std::string_view> sweep_keys() {
  static const auto all = [] {
    constexpr auto of_a_case = names(Key{});
    std::vector<std::string_view> keys(of_a_case.begin(), of_a_case.end());
    for (const char* key : {"exclude", "sample", "sample_seed"}) keys.emplace_back(key);
    return keys;
  }();
  return all;
}

std::vector<Sweep> read_sweeps(const Yaml& sweeps, const Yaml& defaults, const Yaml& overrides) {
  const Layer bottom = read_layer(defaults, "defaults");
  const Layer top = read_layer(overrides, "--set");
  const Models wanted = models_of(top.axes);
  const std::vector<YamlPtr> nodes = maps_of(sweeps, "sweeps");

  std::vector<Layer> layers;
  Models in_config;
  for (const YamlPtr& node : nodes) {
    layers.push_back(read_layer(*node, "a sweep"));
    const Models own = models_of(layers.back().axes.contains(Key::model) ? layers.back().axes : bottom.axes);
    if (own.empty() && wanted.empty()) {
      node->refuse(fmt::format("a sweep needs a model: {}", fmt::join(model_names(), ", ")));
    }
    if (!own.empty()) check_sweep_keys(*node, own);
    add_new(in_config, own);
  }
  check_taken(overrides, wanted.empty() ? in_config : wanted);

  std::vector<Sweep> all;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Layer written = bottom.under(layers[i]);
    const Layer layer = written.under(top);
    Sweep sweep{.node = nodes[i],
                .exclude = layer.exclude,
                .sample = layer.sample,
                .sample_seed = layer.sample_seed.value_or(0)};
    for (const Family* family : chosen_models(models_of(written.axes), wanted, in_config)) {
      sweep.grids.push_back(make_grid(*nodes[i], layer.axes, *family));
    }
    if (!sweep.grids.empty()) all.push_back(std::move(sweep));
  }
  return all;
}

}  // namespace dnnsweep
