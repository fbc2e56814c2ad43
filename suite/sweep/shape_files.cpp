#include "suite/sweep/shape_files.hpp"

#include <fmt/format.h>

#include "suite/io/input_error.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_bytes = 1'000'000;

}  // namespace

void ShapeFile::check_limits(const Axes& grid) const {
  for (const auto& [key, max, reason] : shape.limits) {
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

std::vector<ShapeFile> ShapeReader::read(const YamlPtr& node) {
  if (node->kind == Yaml::Kind::list) node->expect(Yaml::Kind::list, "from");
  std::vector<ShapeFile> shapes;
  for (const YamlPtr& item : node->kind == Yaml::Kind::list ? node->items : std::vector<YamlPtr>{node}) {
    item->expect(Yaml::Kind::scalar, "from");
    if (item->text.empty()) item->refuse("from has no value");
    const fs::path path = locate(*item);
    try {
      shapes.push_back({item, read_config_json(decode_text(read_bytes(path, max_bytes)))});
    } catch (const InputError& error) {
      item->refuse(fmt::format("from {}", error.what()));
    } catch (const ModelError& error) {
      item->refuse(one_line(fmt::format("from {}: {}", path.string(), error.what())));
    }
    files_.emplace(item->in_file ? item->text : "", path);
  }
  return shapes;
}

}  // namespace dnnsweep
