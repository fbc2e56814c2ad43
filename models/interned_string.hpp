// Text that many rows have in common.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace dnnsweep {

/// An immutable string of the size of a pointer. Equal strings share one copy, which is kept until the
/// program ends. Any thread may make one.
class InternedString {
 public:
  InternedString() = default;
  template <std::convertible_to<std::string_view> Text>
  InternedString(const Text& text) : text_(intern(text)) {}

  const std::string& str() const { return *text_; }
  operator const std::string&() const { return *text_; }
  operator std::string_view() const { return *text_; }
  bool empty() const { return text_->empty(); }
  std::size_t size() const { return text_->size(); }

  // These apply only where at least one operand is an InternedString.
  friend bool operator==(std::string_view a, std::string_view b) { return a.compare(b) == 0; }
  friend std::strong_ordering operator<=>(std::string_view a, std::string_view b) {
    return a.compare(b) <=> 0;
  }
  friend std::string operator+(std::string_view a, std::string_view b) { return std::string(a).append(b); }

 private:
  static const std::string* intern(std::string_view text);

  static const std::string empty_text;
  const std::string* text_ = &empty_text;
};

/// For fmt.
inline std::string_view format_as(const InternedString& text) { return text.str(); }

}  // namespace dnnsweep
