// Alternative spellings of keys and values.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "models/case.hpp"

namespace dnnsweep {

/// `batch` for "Batch-Size". An unknown key is only converted to snake case.
std::string canonical_key(std::string_view written);

/// The choice that is meant: `bf16` for "BFloat16", `resnet50` for "ResNet-50".
std::optional<std::string_view> canonical_choice(const ValueType& type, std::string_view written);
inline std::optional<std::string_view> canonical_choice(Key key, std::string_view written) {
  return canonical_choice(key_info(key).type, written);
}

}  // namespace dnnsweep
