#include "suite/results/library_text.hpp"

#include <string>

namespace dnnsweep {
namespace {

std::string without_details(std::string_view library) {
  std::string text(library);
  for (const std::string_view opening : {" (commit ", " (file "}) {
    for (std::size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, at)) {
      const std::size_t end = text.find(')', at);
      text.erase(at, end == std::string::npos ? end : end + 1 - at);
    }
  }
  return text;
}

}  // namespace

bool may_be_same_library(std::string_view a, std::string_view b) {
  return a == b || without_details(a) == b || a == without_details(b);
}

}  // namespace dnnsweep
