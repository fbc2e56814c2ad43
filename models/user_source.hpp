// The models `hf` and `module`, which PyTorch builds from a file. A case names the file by its digest, and
// can be built only after its file has been added here.
#pragma once

#include <optional>
#include <string_view>

#include "models/case.hpp"
#include "models/graph/source.hpp"

namespace dnnsweep {

bool has_source(const Case& spec);

/// Returns the first source with that digest, which is the one that is kept.
const ModelSource& add_source(std::int64_t digest, const ModelSource& source);
/// `text` is a value of the key `args`, and `json` the same arguments as a JSON object.
void add_source_args(std::string_view text, std::string json);

/// Whether the case's file and `args` have been added.
bool is_source_added(const Case& spec);

/// For the `graph_file` column: the path, and ":FUNCTION" for a module. Empty if the file was not added.
std::string file_of_source(const Case& spec);

}  // namespace dnnsweep
