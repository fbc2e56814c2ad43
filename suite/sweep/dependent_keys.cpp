#include "suite/sweep/dependent_keys.hpp"

#include "models/family.hpp"

namespace dnnsweep {

void check_dependent_keys(const Yaml& section, std::span<const Sweep> sweeps, const Yaml& overrides) {
  for (const YamlEntry& entry : section.entries) {
    const auto key = from_name<Key>(entry.name);
    if (!key) continue;
    const Hyperparameter* dependent = nullptr;
    bool applies = false;
    for (const Sweep& sweep : sweeps) {
      for (const Axes& grid : sweep.grids) {
        const Hyperparameter* declared =
            family_of(Case().with(Key::model, grid.at(Key::model)[0])).find(*key);
        if (!declared || !declared->only_with) continue;
        dependent = declared;
        applies = applies || to_number(grid.at(*declared->only_with).largest()) > 0;
      }
    }
    if (!dependent || applies) continue;
    const bool is_turned_off = overrides.find(name_of(*dependent->only_with)) || overrides.find("from");
    if (&section == &overrides || !is_turned_off) entry.key->refuse(dependent->why_inapplicable());
  }
}

}  // namespace dnnsweep
