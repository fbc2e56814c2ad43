// Reading a file's bytes, and decoding them as text.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace dnnsweep {

inline constexpr std::size_t max_file_bytes = 4'000'000'000;

/// All the bytes of a file or a pipe. Throws InputError where it cannot be read or is over `max_bytes`. A
/// pipe is also limited to 1 GB and a device to 16 MB, as their sizes are not known before they are read.
std::string read_bytes(const std::filesystem::path& path, std::size_t max_bytes = max_file_bytes);
/// The same from an open descriptor's position on; `name` is for messages.
std::string read_bytes(int descriptor, const std::string& name, std::size_t max_bytes = max_file_bytes);

/// Converts UTF-8, UTF-16 or Windows-1252 with any line endings to UTF-8 with "\n", plain spaces and no
/// byte-order mark.
std::string decode_text(std::string bytes);

}  // namespace dnnsweep
