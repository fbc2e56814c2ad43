#include "suite/cli/case_table.hpp"

#include <algorithm>

namespace dnnsweep {
namespace {

/// As in short_id, a key is left out if every case has its default. The mode and the precision always show.
bool is_shown(Key key, const std::vector<CaseRow>& rows) {
  if (key == Key::mode || key == Key::precision) return true;
  const Value fallback = Case().get(key);
  return std::ranges::any_of(
      rows, [&](const CaseRow& row) { return row.spec->id_includes(key) && row.spec->get(key) != fallback; });
}

}  // namespace

std::string format_case_table(std::vector<TableColumn> columns, std::vector<CaseRow> rows,
                              const Screen& screen) {
  std::vector<Key> keys;
  for (const Key key : all_keys) {
    if (!screen.is_terminal() || !is_shown(key, rows)) continue;
    keys.push_back(key);
    const Align align = key_info(key).id_form == IdForm::named ? Align::right : Align::left;
    columns.push_back({{std::string(name_of(key)), align}, ColumnRole::key});
  }
  std::vector<TableRow> table;
  table.reserve(rows.size());
  for (auto& [spec, cells, set_apart] : rows) {
    std::string group = set_apart ? "!" : "";
    for (const Key key : keys) {
      cells.push_back(to_text(spec->get(key)));
      if (is_hyperparameter(key)) group += spec->has(key) ? '1' : '0';
    }
    table.push_back({std::move(cells), std::move(group)});
  }
  return format_grouped_table(columns, std::move(table), screen);
}

}  // namespace dnnsweep
