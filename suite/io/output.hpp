// Writing a command's output.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "suite/io/warn.hpp"

namespace dnnsweep {

/// Empty, "-" or /dev/stdout.
bool is_standard_output(const std::filesystem::path& path);

/// Gives the next part of a text that is too large to hold at once, or nothing at its end. A part is valid
/// until the next call.
using NextPart = std::function<std::string_view()>;

/// Replaces the file atomically, so that a failure leaves the old one intact. Throws InputError where the
/// path cannot be opened or a run is writing to it, and std::runtime_error where a write fails. `warn` is
/// called if the file system has no locks. `rest` continues a `text` that is not empty.
void write_output(const std::filesystem::path& path, std::string_view text, const Warn& warn = {},
                  const NextPart& rest = {});

}  // namespace dnnsweep
