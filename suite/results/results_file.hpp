// The output of a run, written durably one row at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "suite/io/warn.hpp"
#include "suite/results/row.hpp"

namespace dnnsweep {

class OutputFile;

enum class OpenMode {
  create,     // refuses a file that contains anything but our header
  overwrite,  // empties the file
  resume,     // keeps its rows and removes a truncated last row; a missing file is created
};

class ResultsFile {
 public:
  using RowTest = std::function<bool(const Row&)>;

  /// Locks the file against other runs, for as long as this object lives, and writes the header. Workers do
  /// not inherit the lock. Standard output (see is_standard_output), a pipe or a device is only written to,
  /// and cannot be resumed. `warn` is told what reconcile() did. Throws InputError; std::runtime_error where
  /// a write fails.
  ResultsFile(const std::filesystem::path& path, OpenMode mode, Warn warn = {});
  ~ResultsFile();

  /// Where the rows are: the path that was given, unless they had to be rescued.
  const std::filesystem::path& path() const { return path_; }
  /// Those it was resumed with, then those appended.
  const std::vector<Row>& rows() const { return rows_; }
  /// Whether resuming removed a truncated last row.
  bool mended() const { return mended_; }

  /// Returns once the row is on the disk. Otherwise it throws std::runtime_error, and the file is as it was.
  /// The rows that it `replaces` are removed in the same step.
  void append(const Row& row, const RowTest& replaces = {});
  /// Removes rows from the file in one step, and says how many.
  std::size_t drop(const RowTest& unwanted);
  /// Lets `change` edit each row, and saves them in one step if it returns true for any. The rows of a
  /// stream stay as they were written.
  void revise(const std::function<bool(Row&)>& change);
  bool is_stream() const;

  /// Adopts the edits that another program made to the file, and restores the rows that it now lacks; the
  /// other program's version is then kept as FILE.edited. If the file is no longer usable, it is left alone
  /// and the rows are rescued to FILE.rescued. Every write does this first.
  void reconcile();

 private:
  std::string text() const;
  void take(std::vector<Row> rows, const std::string& on_disk);
  std::string merge_edit(const std::string& edited);
  std::size_t update(const RowTest& unwanted, const Row* added);

  std::filesystem::path path_;
  Warn warn_;
  std::unique_ptr<OutputFile> file_;
  std::vector<Row> rows_;
  std::vector<std::string> lines_;  // what the file should contain below its header: one for each of rows_
  std::vector<std::string> extra_columns_;
  bool mended_ = false;
};

}  // namespace dnnsweep
