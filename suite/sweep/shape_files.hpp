// The files that `from` and `file` name, each of which gives a model and its hyperparameters.
#pragma once

#include <filesystem>
#include <map>
#include <set>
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
/// Saves that copy. A module's copy still imports from the folder of the original.
void save_shape_file(const std::filesystem::path& config, std::string_view written,
                     const std::filesystem::path& original);

/// Reads a config.json for the model `hf`. Throws InputError or ModelError.
PublishedShape load_hf_file(const std::filesystem::path& path);

class ShapeReader {
 public:
  /// `config` is empty for a preset or a pipe, whose paths are relative to the current folder.
  explicit ShapeReader(std::filesystem::path config) : config_(std::move(config)) {}

  /// Those that a sweep names, each key with a path or a list of them. A config.json is read for those of
  /// `models` that take one, so it may give two shapes. Throws InputError.
  std::vector<ShapeFile> read(const Yaml& sweep, const std::set<std::string_view>& models);

  /// The files read so far, each with its path as the config file has it; empty if it came from --set.
  const std::multimap<std::string, std::filesystem::path>& files() const { return files_; }

 private:
  enum class Format { graph, native_config, hf_config, module };

  std::filesystem::path beside_config(const Yaml& node, const std::string& path) const;
  ShapeFile read_one(std::string_view key, const YamlPtr& node, Format format);

  std::filesystem::path config_;
  std::multimap<std::string, std::filesystem::path> files_;
};

}  // namespace dnnsweep
