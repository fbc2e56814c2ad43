// CSV text split into records and fields, by Fast C++ CSV Parser.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace io {
class LineReader;
}

namespace dnnsweep {

struct Record {
  std::vector<std::string> fields;  // without their quotes, or the spaces outside those
  unsigned line = 0;                // where it begins
  bool closed = true;               // false where a quote is still open at its end
};

/// Splits one line into `record`. The separator is a comma, a semicolon or a tab.
void split_line(std::string line, char separator, Record& record);

class CsvRecords {
 public:
  /// `text` is what decode_text() gives, ends in a line break, and outlives this object.
  CsvRecords(const std::string& name, std::string_view text);
  ~CsvRecords();

  /// Null at the end; valid until the next call.
  const char* next_line();
  /// False at the end. A line break inside quotes, as in a spreadsheet's cell, becomes a space.
  bool next(char separator, Record& record);
  /// The number of the last line read.
  unsigned line() const;

 private:
  std::unique_ptr<io::LineReader> lines_;
};

}  // namespace dnnsweep
