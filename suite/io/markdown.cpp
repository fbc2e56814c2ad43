#include "suite/io/markdown.hpp"

#include <cctype>

#include "suite/io/words.hpp"

namespace dnnsweep {

// An underscore within a word is not markup, and is left unescaped so that ids can be searched for.
std::string markdown_text(std::string_view raw) {
  const std::string line = one_line(raw);
  const auto in_word = [&](std::size_t i) {
    return i < line.size() && std::isalnum(static_cast<unsigned char>(line[i]));
  };
  std::string text;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const bool plain = line[i] == '_' && in_word(i - 1) && in_word(i + 1);
    if (!plain && std::string_view("\\`*_[]<|&~$").find(line[i]) != std::string_view::npos) text += '\\';
    text += line[i];
  }
  return text;
}

std::string markdown_table(const std::vector<Heading>& headings, const std::vector<Cells>& rows) {
  std::string text;
  for (const Heading& heading : headings) text += "| " + markdown_text(heading.title) + ' ';
  text += "|\n";
  for (const Heading& heading : headings) text += heading.align == Align::right ? "|--:" : "|---";
  text += "|\n";
  for (const Cells& row : rows) {
    for (const std::string& cell : row) text += "| " + markdown_text(cell) + ' ';
    text += "|\n";
  }
  return text;
}

}  // namespace dnnsweep
