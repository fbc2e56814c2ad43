// The checks that keep a command's output from replacing what is still needed.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace dnnsweep {

struct Row;

/// The existing files that an output may replace.
enum class MayReplace {
  any_file,  // the command decides later, by the file's rows or by --overwrite
  all_but_measurements,
  plan,
};

/// Call it before any work is done. Throws InputError for an output that cannot be made, that is one of the
/// inputs under any name or link, or that `replaces` does not allow. Inputs that are not files are ignored.
void check_destination(const std::filesystem::path& output, const std::vector<std::string>& inputs,
                       MayReplace replaces = MayReplace::all_but_measurements);

/// Throws InputError if writing `rows` there would destroy anything but failures that have been retried.
void check_nothing_lost(const std::filesystem::path& output, std::span<const Row> rows);

}  // namespace dnnsweep
