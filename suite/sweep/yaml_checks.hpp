// Valid YAML that probably does not mean what its author intended.
#pragma once

#include "suite/sweep/yaml.hpp"

namespace dnnsweep {

/// Throws InputError for a tag that would change the node's meaning, such as !range.
void check_tag(const Yaml& node);

/// Checks the tags of the node and of all within it, and looks for numbers that a thousands separator splits
/// in two. It throws InputError for [1,024], and adds a note for [16,384], which may be an intended list.
void check_ambiguities(const Yaml& node, std::vector<std::string>& notes);

}  // namespace dnnsweep
