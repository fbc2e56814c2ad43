// Writing a command's output.
#pragma once

#include <filesystem>
#include <string_view>

namespace dnnsweep {

/// Empty, "-" or /dev/stdout.
bool is_standard_output(const std::filesystem::path& path);

/// Replaces the file in one step, so that a failure leaves the old one whole. Throws InputError where the
/// path cannot be opened or a run is writing to it, and std::runtime_error where a write fails.
void write_output(const std::filesystem::path& path, std::string_view text);

}  // namespace dnnsweep
