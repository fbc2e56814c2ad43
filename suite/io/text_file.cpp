#include "suite/io/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "suite/io/descriptor.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/utf8.hpp"

namespace dnnsweep {
namespace {

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t character = unit(at);
    if (character >> 10 == 0x36 && at + 3 < bytes.size() && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      character = 0x10000 + ((character & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(text, character >> 11 == 0x1B ? U'?' : character);  // half a surrogate pair
  }
  return text;
}

/// How many bytes at the front are well-formed UTF-8.
std::size_t utf8_prefix(std::string_view bytes) {
  std::size_t at = 0;
  while (at < bytes.size()) {
    const std::size_t length = (bytes[at] & 0x80) == 0 ? 1 : utf8_length(bytes.substr(at));
    if (length == 0) break;
    at += length;
  }
  return at;
}

/// Keeps what is UTF-8 already.
std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view from_0x80 = u"€?‚ƒ„…†‡ˆ‰Š‹Œ?Ž??‘’“”•–—˜™š›œ?žŸ";
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = utf8_prefix(bytes);
    const auto byte = static_cast<unsigned char>(bytes.front());
    text += bytes.substr(0, length);
    if (length == 0) append_utf8(text, byte < 0xA0 ? from_0x80[byte - 0x80] : byte);
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

/// Text from a web page has them for spaces, and French spreadsheets between thousands.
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

Limit limit_of(mode_t mode, std::size_t most_bytes) {
  if (S_ISCHR(mode) || S_ISBLK(mode)) return {"device", std::min<std::size_t>(most_bytes, 16'000'000)};
  if (S_ISFIFO(mode) || S_ISSOCK(mode)) return {"pipe", std::min<std::size_t>(most_bytes, 1'000'000'000)};
  return {"file", most_bytes};
}

[[noreturn]] void cannot_read(const std::string& name) {
  throw InputError(fmt::format("{}: cannot read: {}", name, std::strerror(errno)));
}

}  // namespace

std::string read_bytes(const std::filesystem::path& path, std::size_t most_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) cannot_read(path.native());
  return read_bytes(file.get(), path.native(), most_bytes);
}

std::string read_bytes(int descriptor, const std::string& name, std::size_t most_bytes) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) cannot_read(name);
  const Limit limit = limit_of(status.st_mode, most_bytes);
  const auto check = [&](std::size_t size) {
    if (size <= limit.bytes) return;
    throw InputError(fmt::format("{}: the {} is over the limit of {}", name, limit.kind,
                                 format_bytes(static_cast<double>(limit.bytes))));
  };
  check(status.st_size);
  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, 1 << 16> block{};
  while (const ssize_t count = ::read(descriptor, block.data(), block.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot_read(name);
    check(bytes.size() + count);
    bytes.append(block.data(), count);
  }
  return bytes;
}

std::string decode_text(std::string bytes) {
  const bool big_endian = bytes.starts_with("\xFE\xFF");
  if (big_endian || bytes.starts_with("\xFF\xFE")) {
    bytes = from_utf16(bytes, big_endian);
  } else if (utf8_prefix(bytes) < bytes.size()) {
    bytes = from_windows_1252(bytes);
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.find('\r') != std::string::npos) unify_line_ends(bytes);
  unify_no_break_spaces(bytes);
  return bytes;
}

}  // namespace dnnsweep
