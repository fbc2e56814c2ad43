// The names that a sweep gives its cases.
#pragma once

#include <span>
#include <string>

#include "suite/sweep/shape_files.hpp"

namespace dnnsweep {

/// The value of a sweep's `name`. Throws InputError.
std::string read_name(const Yaml& node);

/// The name of the cases from one of a sweep's `files`, where the sweep has the name `given` or an empty one.
/// A model that has only a digest in its id is told from others by its file's name.
std::string name_from_file(const std::string& given, const ShapeFile& file, std::span<const ShapeFile> files);

}  // namespace dnnsweep
