#include "suite/io/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>

#include "suite/io/descriptor.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"

namespace dnnsweep {
namespace {

void check(UErrorCode status) {
  if (U_FAILURE(status)) throw std::runtime_error(fmt::format("ICU failed: {}", u_errorName(status)));
}

/// The name of the supported encoding that ICU finds. ICU scores single-byte encodings by the letter
/// frequencies of prose, which configs and results do not have, so only its Unicode matches are used. The one
/// supported encoding that is not Unicode is Windows-1252.
std::string encoding_of(std::string_view bytes) {
  constexpr std::size_t sample_bytes = 1 << 16;
  constexpr int min_confidence = 25;  // ICU gives less to text that has no character of the encoding
  const std::string_view sample = bytes.substr(0, sample_bytes);
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), sample.data(), static_cast<std::int32_t>(sample.size()), &status);
  std::int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  if (status != U_INVALID_CHAR_FOUND) check(status);  // that status means that there is no match
  for (const UCharsetMatch* match : std::span(matches, count)) {
    std::string name = ucsdet_getName(match, &status);
    const bool supported = name == "UTF-8" || name.starts_with("UTF-16");
    if (supported && ucsdet_getConfidence(match, &status) >= min_confidence) return name;
  }
  return "windows-1252";
}

/// Converts in blocks, as one ICU call takes at most 2 GB. A truncated last character is dropped.
std::string to_utf8(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer from(ucnv_open(encoding_of(bytes).c_str(), &status));
  const icu::LocalUConverterPointer to(ucnv_open("UTF-8", &status));
  constexpr std::size_t block_bytes = 1 << 14;
  std::array<char, 4 * block_bytes> block{};
  std::array<UChar, 1024> pivot{};
  UChar* pivot_begin = pivot.data();
  UChar* pivot_end = pivot.data();
  std::string text;
  text.reserve(bytes.size());
  for (std::size_t at = 0; at < bytes.size(); at += block_bytes) {
    const char* source = bytes.data() + at;
    char* target = block.data();
    ucnv_convertEx(to.getAlias(), from.getAlias(), &target, target + block.size(), &source,
                   source + std::min(block_bytes, bytes.size() - at), pivot.data(), &pivot_begin, &pivot_end,
                   pivot.data() + pivot.size(), /*reset=*/false, /*flush=*/false, &status);
    check(status);
    text.append(block.data(), target);
  }
  return text;
}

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
  bytes.reserve(status.st_size);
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

std::string decode_text(std::string bytes) {
  // Leading ASCII needs no conversion, and would fill the detector's sample. UTF-16 starts with its mark.
  const std::size_t ascii =
      std::ranges::find_if(bytes, [](char each) { return !U8_IS_SINGLE(each); }) - bytes.begin();
  bytes.replace(ascii, std::string::npos, to_utf8(std::string_view(bytes).substr(ascii)));
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.find('\r') != std::string::npos) unify_line_ends(bytes);
  unify_no_break_spaces(bytes);
  return bytes;
}

}  // namespace dnnsweep
