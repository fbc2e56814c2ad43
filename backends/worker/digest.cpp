#include "backends/worker/digest.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <boost/hash2/xxhash.hpp>
#include <cstdlib>
#include <fstream>
#include <vector>

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t least_cached_bytes = 1 << 20;

std::string hash_of(const fs::path& file) {
  std::ifstream in(file, std::ios::binary);
  boost::hash2::xxhash_64 hash;
  std::vector<char> chunk(1 << 17);
  while (in.read(chunk.data(), std::ssize(chunk)).gcount() > 0) hash.update(chunk.data(), in.gcount());
  if (!in.eof()) throw std::system_error(errno, std::generic_category(), "cannot read " + file.string());
  return fmt::format("{:016x}", hash.result());
}

/// Empty for a user without a home.
fs::path cache_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache && *cache) return fs::path(cache) / "dnnsweep";
  const char* home = std::getenv("HOME");
  return home && *home ? fs::path(home) / ".cache/dnnsweep" : fs::path();
}

/// An entry is a symbolic link whose target is the hash, so that it is written and read atomically. Its name
/// has the file's ctime, which every write changes and no tool can set.
std::string cached_hash_of(const fs::path& file) {
  const fs::path folder = cache_folder();
  struct stat info{};
  if (folder.empty() || stat(file.c_str(), &info) != 0 || info.st_size < least_cached_bytes)
    return hash_of(file);
  const fs::path entry = folder / fmt::format("xxh64-{}-{}-{}-{}.{}-{}.{}", info.st_dev, info.st_ino,
                                              info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec,
                                              info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
  std::error_code error;
  if (const fs::path known = fs::read_symlink(entry, error); !error) return known;
  std::string hash = hash_of(file);
  fs::create_directories(folder, error);
  fs::create_symlink(hash, entry, error);
  return hash;
}

}  // namespace

std::string digest_of_files(std::span<const fs::path> files) {
  boost::hash2::xxhash_64 all;
  for (const fs::path& file : files) {
    const std::string hash = cached_hash_of(file);
    all.update(hash.data(), hash.size());
  }
  return fmt::format("{:012x}", all.result() >> 16);
}

std::string extended_digest(std::string_view earlier, std::span<const std::byte> bytes) {
  boost::hash2::xxhash_64 hash;
  hash.update(earlier.data(), earlier.size());
  hash.update(bytes.data(), bytes.size());
  return fmt::format("{:016x}", hash.result());
}

}  // namespace dnnsweep
