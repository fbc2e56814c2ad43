// The text of the `library` column.
#pragma once

#include <string_view>

namespace dnnsweep {

/// Whether the texts are equal, or one only lacks the other's details in brackets. The first release wrote
/// "oneDNN 3.13.0" for what is now "oneDNN 3.13.0 (commit abc1234, file 0123456789ab)".
bool may_be_same_library(std::string_view a, std::string_view b);

}  // namespace dnnsweep
