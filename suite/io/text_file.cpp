#include "suite/io/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <boost/nowide/utf/utf.hpp>
#include <cerrno>
#include <cstring>

#include "suite/io/descriptor.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"

namespace dnnsweep {
namespace {

namespace utf = boost::nowide::utf;

/// No-break spaces come from text pasted from a web page, and from French spreadsheets' thousands separators.
void unify_no_break_spaces(std::string& text) {
  for (const std::string_view space : {"\u00A0", "\u202F"}) {
    std::string plain;
    std::size_t begin = 0;
    for (std::size_t at = text.find(space); at != std::string::npos; at = text.find(space, begin)) {
      plain.append(text, begin, at - begin) += ' ';
      begin = at + space.size();
    }
    if (begin > 0) text = plain.append(text, begin);
  }
}

void unify_line_ends(std::string& text) {
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
}

struct Limit {
  std::string_view kind;
  std::size_t bytes;
};

Limit limit_of(mode_t mode, std::size_t max_bytes) {
  if (S_ISCHR(mode) || S_ISBLK(mode)) return {"device", std::min<std::size_t>(max_bytes, 16'000'000)};
  if (S_ISFIFO(mode) || S_ISSOCK(mode)) return {"pipe", std::min<std::size_t>(max_bytes, 1'000'000'000)};
  return {"file", max_bytes};
}

[[noreturn]] void cannot_read(const std::string& name) {
  throw InputError(fmt::format("{}: cannot read: {}", name, std::strerror(errno)));
}

}  // namespace

std::string read_bytes(const std::filesystem::path& path, std::size_t max_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) cannot_read(path.native());
  return read_bytes(file.get(), path.native(), max_bytes);
}

std::string read_bytes(int descriptor, const std::string& name, std::size_t max_bytes) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) cannot_read(name);
  const Limit limit = limit_of(status.st_mode, max_bytes);
  const auto check_size = [&](std::size_t size) {
    if (size <= limit.bytes) return;
    throw InputError(fmt::format("{}: the {} is over the limit of {}", name, limit.kind,
                                 format_bytes(static_cast<double>(limit.bytes))));
  };
  check_size(status.st_size);
  std::string bytes;
  bytes.reserve(status.st_size + 1);  // CsvTable adds a line break
  std::array<char, 1 << 16> block{};
  std::size_t size = 0;
  const auto read_block = [&] {
    ssize_t count = 0;
    while ((count = ::read(descriptor, block.data(), block.size())) < 0) {
      if (errno != EINTR) cannot_read(name);
    }
    check_size(size += count);
    return count;
  };
  try {
    while (const ssize_t count = read_block()) bytes.append(block.data(), count);
  } catch (const std::bad_alloc&) {
    // More memory would not help a pipe that is over the limit, so that is the error to give.
    while (read_block() != 0) continue;
    throw;
  }
  return bytes;
}

bool remove_damaged_end(std::string& bytes) {
  const std::size_t size = bytes.size();
  bytes.resize(bytes.find_last_not_of('\0') + 1);
  const auto lead = std::find_if_not(bytes.rbegin(), bytes.rend(), utf::utf_traits<char>::is_trail);
  if (lead != bytes.rend()) {
    auto at = lead.base() - 1;
    if (utf::utf_traits<char>::decode(at, bytes.end()) == utf::incomplete) bytes.erase(lead.base() - 1, at);
  }
  return bytes.size() < size;
}

std::string decode_text(const std::string& name, std::string bytes) {
  const auto is_ascii = [](unsigned char each) { return each > 0 && each < 0x80; };
  for (const char *at = bytes.data(), *end = at + bytes.size();
       (at = std::find_if_not(at, end, is_ascii)) != end;) {
    const std::string_view before(bytes.data(), at);
    const utf::code_point character = utf::utf_traits<char>::decode(at, end);
    if (character != 0 && character != utf::illegal && character != utf::incomplete) continue;
    throw InputError(
        fmt::format("{}:{}: this is not UTF-8 text; save the file as UTF-8 (in Excel, as \"CSV UTF-8\")",
                    name, std::ranges::count(before, '\n') + 1));
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.find('\r') != std::string::npos) unify_line_ends(bytes);
  unify_no_break_spaces(bytes);
  return bytes;
}

std::string read_text(const std::filesystem::path& path, std::size_t max_bytes) {
  return decode_text(path.string(), read_bytes(path, max_bytes));
}

}  // namespace dnnsweep
