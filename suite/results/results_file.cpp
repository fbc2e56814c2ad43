#include "suite/results/results_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <thread>
#include <tuple>

#include "suite/io/input_error.hpp"
#include "suite/io/output_file.hpp"
#include "suite/io/words.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/merge_checks.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

/// Waits, for up to five seconds, until a program that is saving the file has finished.
void wait_until_stable(const fs::path& path) {
  const auto state = [&] {
    std::error_code ignored;
    return std::pair(file_size(path, ignored), last_write_time(path, ignored));
  };
  for (int tries = 0; tries < 50; ++tries) {
    const auto before = state();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (state() == before) return;
  }
}

/// Writes the text to a new file beside `file`, or in the temporary folder if that fails.
std::unique_ptr<OutputFile> save_beside(const fs::path& file, std::string_view suffix,
                                        std::string_view text) {
  const auto save = [&](const fs::path& base) {
    std::string name = fmt::format("{}.{}", base.string(), suffix);
    std::error_code ignored;
    for (int number = 2; fs::exists(fs::symlink_status(name, ignored)); ++number) {
      name = fmt::format("{}.{}-{}", base.string(), suffix, number);
    }
    auto saved = std::make_unique<OutputFile>(name);
    saved->append(text);
    return saved;
  };
  try {
    return save(file);
  } catch (const InputError&) {
    return save(fs::temp_directory_path() / file.filename());
  }
}

/// The rows of `written` that have no counterpart in `edited`. A counterpart is of the same case and run, and
/// its other cells may have been edited. Those with the same backend and threads are paired first.
std::vector<Row> missing_rows(std::vector<Row> written, std::vector<Row> edited) {
  using RowKey = std::tuple<std::string, std::string, PlatformKey>;
  for (const bool same_platform : {true, false}) {
    const auto key = [&](const Row& row) {
      return std::tuple(row.run_id, row.id, same_platform ? platform_without_device(row) : PlatformKey());
    };
    const auto keys = [&](const std::vector<Row>& rows) {
      std::multiset<RowKey> all;
      for (const Row& row : rows) all.insert(key(row));
      return all;
    };
    const auto remove_paired = [&](std::vector<Row>& rows, std::multiset<RowKey> others) {
      std::erase_if(rows, [&](const Row& row) { return !others.extract(key(row)).empty(); });
    };
    auto written_keys = keys(written);
    remove_paired(written, keys(edited));
    remove_paired(edited, std::move(written_keys));
  }
  return written;
}

}  // namespace

ResultsFile::ResultsFile(const fs::path& path, OpenMode mode, Warn warn)
    : path_(path), warn_(std::move(warn)), file_(std::make_unique<OutputFile>(path, warn_)) {
  if (mode == OpenMode::resume && file_->is_stream()) {
    throw InputError(fmt::format("{} cannot be resumed; name a file with -o", file_->name()));
  }
  if (file_->is_empty()) {
    file_->append(text());
    return;
  }
  const std::string bytes = mode == OpenMode::overwrite ? std::string() : file_->read();
  // An earlier release had fewer columns in its header.
  const bool only_header = bytes.starts_with("case,model,") && bytes.ends_with(",format\n");
  if (text().starts_with(bytes) || (only_header && std::ranges::count(bytes, '\n') == 1)) {
    take({}, bytes);
  } else if (mode == OpenMode::resume) {
    auto [rows, truncated] = parse_complete_rows(file_->name(), bytes);
    mended_ = truncated;
    take(std::move(rows), bytes);
  } else {
    throw InputError(
        fmt::format("{} exists; pass --resume to add to it, or --overwrite to replace it", file_->name()));
  }
}

ResultsFile::~ResultsFile() = default;

std::string ResultsFile::text() const {
  return fmt::format("{}{}", result_header(extra_columns_), fmt::join(lines_, ""));
}

/// A file from a spreadsheet or another release is converted to our columns, so that rows can be appended.
void ResultsFile::take(std::vector<Row> rows, const std::string& on_disk) {
  rows_ = std::move(rows);
  extra_columns_ = extra_columns(rows_);
  lines_.clear();
  for (const Row& row : rows_) lines_.push_back(result_line(row, extra_columns_));
  if (const std::string wanted = text(); wanted != on_disk) file_->replace(wanted);
}

void ResultsFile::append(const Row& row, const RowTest& replaces) { update(replaces, &row); }

std::size_t ResultsFile::drop(const RowTest& unwanted) { return update(unwanted, nullptr); }

bool ResultsFile::is_stream() const { return file_->is_stream(); }

void ResultsFile::revise(const std::function<bool(Row&)>& change) {
  if (is_stream()) return;
  reconcile();
  bool changed = false;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (!change(rows_[i])) continue;
    lines_[i] = result_line(rows_[i], extra_columns_);
    changed = true;
  }
  if (changed) file_->replace(text());
}

std::size_t ResultsFile::update(const RowTest& unwanted, const Row* added) {
  reconcile();
  const std::string line = added ? result_line(*added, extra_columns_) : "";
  const std::size_t dropped = unwanted ? std::ranges::count_if(rows_, unwanted) : 0;
  if (dropped > 0) {
    if (is_stream()) throw InputError(fmt::format("rows cannot be taken back from {}", file_->name()));
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (unwanted(rows_[i])) lines_[i].clear();
    }
    std::erase(lines_, "");
    std::erase_if(rows_, unwanted);
    file_->replace(text() + line);
  } else if (added) {
    file_->append(line);
  }
  if (added) {
    rows_.push_back(*added);
    lines_.push_back(line);
  }
  return dropped;
}

void ResultsFile::reconcile() {
  if (!file_->was_changed()) return;
  wait_until_stable(file_->absolute_path());
  std::error_code ignored;
  const bool removed = !exists(file_->absolute_path(), ignored);
  const std::string name = file_->name();
  std::string outcome = file_->was_replaced() ? "it has all its rows" : "";
  try {
    if (const std::string bytes = file_->read(); bytes != text()) outcome = merge_edit(bytes);
    if (removed) outcome = "it is written again with all its rows";
  } catch (const InputError& error) {
    file_ = save_beside(file_->absolute_path(), "rescued", text());
    path_ = file_->name();
    outcome = fmt::format("it cannot take the rows ({}), so they all go to {}", error.what(), file_->name());
  }
  if (outcome.empty() || !warn_) return;
  warn_(fmt::format("{} was {} during the run; {}", name, removed ? "removed" : "changed", outcome));
}

/// Returns a description of the outcome for the user.
std::string ResultsFile::merge_edit(const std::string& edited) {
  const bool only_truncated = text().starts_with(edited);
  std::vector<Row> rows = only_truncated ? rows_ : parse_complete_rows(file_->name(), edited).rows;
  const std::vector<Row> missing = missing_rows(rows_, rows);
  rows.insert(rows.end(), missing.begin(), missing.end());
  std::string outcome =
      only_truncated ? "the rows that were cut from its end are put back" : "the changes are kept";
  if (!missing.empty())
    outcome += fmt::format(", and it gets back {} that it lacked", counted(missing.size(), "row"));
  if (!only_truncated && format_results(rows) != edited) {
    outcome +=
        "; the changed file is saved as " + save_beside(file_->absolute_path(), "edited", edited)->name();
  }
  take(std::move(rows), edited);
  return outcome;
}

}  // namespace dnnsweep
