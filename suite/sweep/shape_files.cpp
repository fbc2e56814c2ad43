#include "suite/sweep/shape_files.hpp"

#include <fmt/format.h>

#include "suite/io/input_error.hpp"
#include "suite/io/json_text.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/sweep/graph_file.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_bytes = 1'000'000;

}  // namespace

void ShapeFile::check_limits(const Axes& grid) const {
  for (const auto& [key, max, reason, first_layer] : shape.limits) {
    if (std::get<std::int64_t>(grid.at(Key::layers).largest()) <= first_layer) continue;
    const Value largest = grid.at(key).largest();
    if (std::get<std::int64_t>(largest) <= max) continue;
    node->refuse(fmt::format("from {}: {} is {}, but {}", one_line(node->text), name_of(key),
                             to_text(largest), reason));
  }
}

fs::path saved_shape_path(fs::path config, std::string_view written) {
  return config += fmt::format(".{}.json", digest(written));
}

fs::path ShapeReader::locate(const Yaml& node) const {
  if (!node.in_file || config_.empty()) return node.text;
  std::error_code ignored;
  if (fs::path saved = saved_shape_path(config_, node.text); exists(saved, ignored)) return saved;
  return (is_symlink(config_, ignored) ? canonical(config_, ignored) : config_).parent_path() / node.text;
}

ShapeFile ShapeReader::read_one(std::string_view key, const YamlPtr& node) {
  node->expect_text(key);
  const fs::path path = locate(*node);
  files_.emplace(node->in_file ? node->text : "", path);
  try {
    return {key, node,
            key == "file" ? load_graph_file(path)
                          : read_config_json(quote_non_finite(read_text(path, max_bytes)))};
  } catch (const InputError& error) {
    node->refuse(fmt::format("{} {}", key, error.what()));
  } catch (const ModelError& error) {
    node->refuse(one_line(fmt::format("{} {}: {}", key, path.string(), error.what())));
  }
}

std::vector<ShapeFile> ShapeReader::read(const Yaml& sweep) {
  std::vector<ShapeFile> shapes;
  for (const char* key : {"from", "file"}) {
    const YamlPtr node = sweep.find(key);
    if (!node) continue;
    for (const YamlPtr& item : one_or_more(node, key)) shapes.push_back(read_one(key, item));
  }
  return shapes;
}

}  // namespace dnnsweep
