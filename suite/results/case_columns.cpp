#include "suite/results/case_columns.hpp"

#include "models/family.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {

Value read_value(const KeyInfo& key, const CsvTable& table, std::size_t row,
                 std::optional<std::size_t> column) {
  const auto checked = [&](const auto& number) { return number ? checked_value(key, *number) : Value(); };
  if (key.type.kind == ValueType::Kind::integer) return checked(table.integer(row, column));
  if (key.type.kind == ValueType::Kind::real) return checked(table.real(row, column));
  const std::string_view text = table.text(row, column);
  if (key.type.kind == ValueType::Kind::text && !text.empty()) return checked_value(key, text);
  return text.empty() ? Value() : checked_value(key, std::string_view(snake_case(text)));
}

Case read_id(std::string_view id) {
  std::string lowered = lower_case(id);
  // A module's arguments are the user's own words.
  if (const std::size_t key = lowered.find("/args="); key != std::string::npos) {
    const std::size_t value = lowered.find('=', key), size = lowered.find('/', value) - value;
    lowered.replace(value, size, id.substr(value, size));
  }
  return Case::from_id(lowered);
}

CaseColumns::CaseColumns(const CsvTable& table) : table_(table) {
  for (const Key key : all_keys) columns_.push_back(table.find(name_of(key)));
}

Case CaseColumns::read(std::size_t row) const {
  Case spec;
  for (const Key key : all_keys) spec.set(key, read_value(key_info(key), table_, row, column_of(key)));
  return complete(spec);
}

}  // namespace dnnsweep
