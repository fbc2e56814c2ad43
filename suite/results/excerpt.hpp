// A choice of the rows and columns of results or of profiles: what `show` prints.
#pragma once

#include <climits>
#include <map>

#include "suite/io/table.hpp"
#include "suite/results/inputs.hpp"

namespace dnnsweep {

/// It starts with all the rows, which have the files' columns and `input_file`. A method that takes the name
/// of a column throws InputError if there is none.
class Excerpt {
 public:
  /// The files must outlive it. Throws InputError if they hold both results and profiles.
  explicit Excerpt(std::span<InputFile> files);

  std::size_t size() const { return shown_.size(); }
  /// Adds one of the usual columns, or replaces a user's of that name. It has a cell for each row of the
  /// files.
  void add_column(const std::string& name, Cells cells);

  /// Each is a Condition or a SortKey. Their columns join the usual ones.
  void filter(std::span<const std::string> conditions, const Warn& warn);
  void sort(std::span<const std::string> keys, const Warn& warn);
  void keep_first(std::size_t count);
  /// These alone, in place of the usual columns, unless the list is empty.
  void choose_columns(std::span<const std::string> names);

  /// Up to `count` rows from `first`, with the header before row 0. The usual columns are all but
  /// `input_file`.
  std::string csv(std::size_t first = 0, std::size_t count = INT_MAX) const;
  /// The usual columns are the case, what tells its rows apart, and the main figures. Measurements are
  /// rounded.
  std::string text(const Screen& screen) const;
  /// The same, made to be shared: it first redacts the files' rows.
  std::string markdown();

 private:
  using Indices = std::vector<std::size_t>;

  std::size_t column(std::string_view name) const;
  std::size_t set_column(const std::string& name, Cells cells);
  void name_files(const std::vector<std::string>& names);
  void use(std::size_t column, const Warn& warn);
  std::string cell(std::size_t row, std::size_t column) const;
  bool of_profiles() const { return inputs_.rows().empty(); }
  Indices distinguishing_columns() const;
  Table table_of(const Indices& columns, const Screen& screen) const;
  Table table(const Screen& screen) const;

  std::span<InputFile> files_;
  InputTable inputs_;
  std::vector<std::string> columns_;
  std::map<std::size_t, Cells> added_;  // by column
  Indices shown_;                       // rows
  Indices used_;                        // columns that were added, filtered or sorted by
  Indices chosen_;                      // columns
};

}  // namespace dnnsweep
