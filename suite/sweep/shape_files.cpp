#include "suite/sweep/shape_files.hpp"

#include <fmt/format.h>

#include "suite/io/input_error.hpp"
#include "suite/io/json_text.hpp"
#include "suite/io/output.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/sweep/graph_file.hpp"
#include "suite/sweep/source_file.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_bytes = 16'000'000;  // a quantization_config may list every expert of every layer

/// Empty unless the text is FILE.py:FUNCTION.
std::string function_in(std::string_view written) {
  const std::size_t at = written.rfind(".py:");
  const std::string_view function = at == std::string_view::npos ? "" : written.substr(at + 4);
  return std::string(is_identifier(function) ? function : "");
}

/// The file that holds the path of a saved module's original.
fs::path origin_of(fs::path copy) { return copy.replace_extension(".path"); }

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

void save_shape_file(const fs::path& config, std::string_view written, const fs::path& original) {
  const fs::path copy = saved_shape_path(config, written);
  write_output(copy, read_bytes(original));
  if (!function_in(written).empty()) write_output(origin_of(copy), absolute(original).string());
}

PublishedShape load_hf_file(const fs::path& path) { return add_hf_file(path, read_text(path, max_bytes)); }

fs::path ShapeReader::beside_config(const Yaml& node, const std::string& path) const {
  if (!node.in_file || config_.empty()) return path;
  std::error_code ignored;
  if (fs::path saved = saved_shape_path(config_, node.text); exists(saved, ignored)) return saved;
  return (is_symlink(config_, ignored) ? canonical(config_, ignored) : config_).parent_path() / path;
}

ShapeFile ShapeReader::read_one(std::string_view key, const YamlPtr& node, Format format) {
  const std::string function = format == Format::module ? function_in(node->text) : "";
  const fs::path path =
      beside_config(*node, function.empty() ? node->text : node->text.substr(0, node->text.rfind(':')));
  files_.emplace(node->in_file ? node->text : "", path);
  try {
    if (format == Format::graph) return {key, node, load_graph_file(path)};
    if (format == Format::hf_config) return {key, node, load_hf_file(path)};
    const std::string text = read_text(path, max_bytes);
    if (format == Format::native_config) return {key, node, read_config_json(quote_non_finite(text))};
    const bool is_copy = path == saved_shape_path(config_, node->text);
    return {key, node,
            add_module_file(is_copy ? fs::path(read_bytes(origin_of(path))) : path, text, function)};
  } catch (const InputError& error) {
    node->refuse(fmt::format("{} {}", key, error.what()));
  } catch (const ModelError& error) {
    node->refuse(one_line(fmt::format("{} {}: {}", key, path.string(), error.what())));
  }
}

std::vector<ShapeFile> ShapeReader::read(const Yaml& sweep, const std::set<std::string_view>& models) {
  const bool only_modules = models.size() == 1 && models.contains("module");
  const bool native = !models.contains("hf") || models.contains("llama") || models.contains("transformer");
  std::vector<ShapeFile> shapes;
  for (const std::string_view key : {"from", "file"}) {
    const YamlPtr node = sweep.find(key);
    if (!node) continue;
    for (const YamlPtr& item : one_or_more(node, key)) {
      const std::string& written = item->expect_text(key);
      const auto add = [&](Format format) { shapes.push_back(read_one(key, item, format)); };
      if (key == "file") {
        add(Format::graph);
      } else if (!function_in(written).empty()) {
        add(Format::module);
      } else if (only_modules || written.ends_with(".py")) {
        item->refuse(fmt::format("a module is named as FILE.py:FUNCTION, not {}", in_quotes(written)));
      } else {
        if (native) add(Format::native_config);
        if (models.contains("hf")) add(Format::hf_config);
      }
    }
  }
  return shapes;
}

}  // namespace dnnsweep
