#include "suite/results/case_table.hpp"

#include <algorithm>

#include "models/labels.hpp"

namespace dnnsweep {
namespace {

bool has_column(const Case& spec, Key key) { return spec.has(key) && !name_stands_for(spec, key); }

/// As in short_id, a key is left out if every case has its default. The mode and the precision always show.
bool is_shown(Key key, const std::vector<const Case*>& cases) {
  if (key == Key::mode || key == Key::precision) return true;
  const Value fallback = Case().get(key);
  return std::ranges::any_of(cases, [&](const Case* spec) {
    return has_column(*spec, key) && spec->id_includes(key) && spec->get(key) != fallback;
  });
}

}  // namespace

std::string format_case_table(Table table, const std::vector<const Case*>& cases, const Screen& screen) {
  if (!screen.is_terminal() || cases.empty()) return table.text(screen);
  table.groups.resize(cases.size());
  table.columns.emplace_back("name", ColumnRole::key);
  for (std::size_t row = 0; row < cases.size(); ++row) {
    table.rows[row].push_back(cases[row]->name);
    table.groups[row] += cases[row]->name.empty() ? '0' : '1';
  }
  for (const Key key : all_keys) {
    if (!is_shown(key, cases)) continue;
    const Align align = key_info(key).id_form == IdForm::named ? Align::right : Align::left;
    table.columns.emplace_back(std::string(name_of(key)), align, ColumnRole::key);
    for (std::size_t row = 0; row < cases.size(); ++row) {
      const bool has_value = has_column(*cases[row], key);
      table.rows[row].push_back(has_value ? to_text(cases[row]->get(key)) : "");
      if (is_hyperparameter(key) || key == Key::model) table.groups[row] += has_value ? '1' : '0';
    }
  }
  return table.text(screen);
}

}  // namespace dnnsweep
