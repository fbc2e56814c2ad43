// The file that `from` names for the models `hf` and `module`. Reading it runs nothing.
#pragma once

#include <filesystem>

#include "models/config_json.hpp"

namespace dnnsweep {

/// These add the source and give the keys of its case. `text` is the content of the file at `path`. They
/// throw ModelError.
PublishedShape add_hf_file(const std::filesystem::path& path, const std::string& text);
PublishedShape add_module_file(const std::filesystem::path& path, const std::string& text,
                               const std::string& function);

/// A Python identifier in ASCII.
bool is_identifier(std::string_view text);

}  // namespace dnnsweep
