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

/// Removes what a power cut or a killed writer may leave at the end of a file: zeros, and a part of a
/// character. Returns whether there was any.
bool remove_damaged_end(std::string& bytes);

/// UTF-8 with "\n" for any line ending, with plain spaces, and without a byte-order mark. Throws InputError
/// for any other encoding.
std::string decode_text(const std::string& name, std::string bytes);
/// Reads and decodes a file.
std::string read_text(const std::filesystem::path& path, std::size_t max_bytes);

}  // namespace dnnsweep
