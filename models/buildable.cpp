#include "models/buildable.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "models/family.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep {
namespace {

bool is_size(Key key) { return key_info(key).type.kind == ValueType::Kind::integer; }

/// Found by trial, once for each model: it depends only on the model's pooling layers.
std::int64_t min_image(const Case& spec) {
  constexpr std::int64_t enough_for_any = 256;
  thread_local std::map<std::int64_t, std::int64_t> of_model;
  const auto [known, is_new] = of_model.emplace(spec[Key::model], 1);
  if (!is_new) return known->second;

  Case probe = spec;
  for (const Key key : all_keys) {
    if (is_size(key) && key != Key::digest && probe.has(key) && !family_of(spec).constrains(key))
      probe.set(key, key_info(key).type.min);
  }
  for (std::int64_t& image = known->second; image < enough_for_any; ++image) {
    probe.set(Key::image, image);
    if (build_error(probe).empty()) break;
  }
  return known->second;
}

/// Every count grows with every size. So among cases that differ only in unconstrained sizes, all can be
/// built if the case with the largest of each size can.
bool upper_bounds_build(std::span<const Case> cases) {
  const auto hash = [](const Case& spec) { return spec.hash(); };
  std::unordered_map<Case, Case, decltype(hash)> bounds;
  for (const Case& spec : cases) {
    const Family& family = family_of(spec);
    Case group = spec;
    for (const Key key : all_keys) {
      const bool is_number = is_size(key) || key == Key::learning_rate;
      if (is_number && !family.constrains(key) && key != Key::ranks && key != Key::digest) group.set(key, {});
    }
    Case& bound = bounds.try_emplace(group, spec).first->second;
    for (const Key key : all_keys) {
      if (is_size(key) && spec[key] > bound[key]) bound.set(key, spec[key]);
    }
  }
  return std::ranges::all_of(bounds, [](const auto& entry) { return build_error(entry.second).empty(); });
}

}  // namespace

std::optional<Key> find_conflict(const Case& spec) {
  const Family& family = family_of(spec);
  if (!family.supports(spec.settings().mode)) return Key::mode;
  if (!spec.settings().precision_fits_mode()) return Key::precision;
  if (spec[Key::batch] % spec.settings().rank_count() != 0) return Key::ranks;
  for (const Hyperparameter& each : family.hyperparameters) {
    if (each.derived.value && !spec.has(each.key)) return each.key;
  }
  for (const auto& [key, is_met] : family.constraints) {
    if (!is_met(spec)) return key;
  }
  if (spec[Key::image] != 0 && spec[Key::image] < min_image(spec)) return Key::image;
  return std::nullopt;
}

std::string build_error(const Case& spec) {
  try {
    count_work(build_graph(spec));
    return {};
  } catch (const ModelError& error) {
    return error.what();
  }
}

const Case* find_oversized(std::span<const Case> cases) {
  if (upper_bounds_build(cases)) return nullptr;
  if (cases.size() == 1) return cases.data();
  const Case* in_first_half = find_oversized(cases.first(cases.size() / 2));
  return in_first_half ? in_first_half : find_oversized(cases.subspan(cases.size() / 2));
}

}  // namespace dnnsweep
