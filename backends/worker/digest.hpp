// Digests of files and of memory, fast enough for every start of a worker.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace dnnsweep {

/// 12 hexadecimal digits that depend on the files' bytes and order, and not on their paths. Each large file's
/// hash is cached under $XDG_CACHE_HOME/dnnsweep, or ~/.cache/dnnsweep, where that can be written.
std::string digest_of_files(std::span<const std::filesystem::path> files);

/// A digest of some bytes that follow those of an `earlier` digest.
std::string extended_digest(std::string_view earlier, std::span<const std::byte> bytes);

}  // namespace dnnsweep
