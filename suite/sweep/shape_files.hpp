// The files that `from` and `file` name, each of which gives a model and its hyperparameters.
#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "models/config_json.hpp"
#include "suite/sweep/axis.hpp"

namespace dnnsweep {

struct ShapeFile {
  std::string_view key;  // `from` or `file`
  YamlPtr node;          // the path as it is written
  PublishedShape shape;

  /// Throws InputError if a value is over one of the shape's limits.
  void check_limits(const Axes& grid) const;
};

/// Where a copy of the file that a config names as `written` takes precedence over that file.
std::filesystem::path saved_shape_path(std::filesystem::path config, std::string_view written);

class ShapeReader {
 public:
  /// `config` is empty for a preset or a pipe, whose paths are relative to the current folder.
  explicit ShapeReader(std::filesystem::path config) : config_(std::move(config)) {}

  /// Those that a sweep names, each key with a path or a list of them. Throws InputError.
  std::vector<ShapeFile> read(const Yaml& sweep);

  /// The files read so far, each with its path as the config file has it; empty if it came from --set.
  const std::multimap<std::string, std::filesystem::path>& files() const { return files_; }

 private:
  std::filesystem::path locate(const Yaml& node) const;
  ShapeFile read_one(std::string_view key, const YamlPtr& node);

  std::filesystem::path config_;
  std::multimap<std::string, std::filesystem::path> files_;
};

}  // namespace dnnsweep
