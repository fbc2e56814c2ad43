// A record of CSV split into its fields, by Fast C++ CSV Parser.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dnnsweep {

class CsvRecord {
 public:
  /// `lines` are one line, or several whose breaks are inside quotes and become spaces. The separator is a
  /// comma, a semicolon or a tab. Returns false if a quote is still open at the end.
  bool split(std::string_view lines, char separator);
  /// Without their quotes, or the spaces outside those. They are valid until the next split().
  const std::vector<std::string_view>& fields() const { return fields_; }

 private:
  std::string text_;
  std::vector<std::string_view> fields_;
};

}  // namespace dnnsweep
