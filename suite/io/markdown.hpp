// Text and tables in Markdown.
#pragma once

#include "suite/io/table.hpp"

namespace dnnsweep {

/// On one line, with nothing that would be read as markup.
std::string markdown_text(std::string_view raw);

std::string markdown_table(const std::vector<Heading>& headings, const std::vector<Cells>& rows);

}  // namespace dnnsweep
