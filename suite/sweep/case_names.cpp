#include "suite/sweep/case_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t max_name_bytes = 200;

/// Every published model's file is called config.json, so its folder names it.
std::string short_file_name(const std::filesystem::path& written) {
  const std::filesystem::path path = written.lexically_normal(), folder = path.parent_path().filename();
  const bool by_folder = path.filename() == "config.json" && !folder.empty() && folder != "..";
  return one_line((by_folder ? folder : path.filename()).string());
}

}  // namespace

std::string read_name(const Yaml& node) {
  std::string name(trimmed(one_line(node.expect_text("name"))));
  if (name.empty() || name.size() > max_name_bytes)
    node.refuse(fmt::format("name must be text of 1 to {} bytes, not {}", max_name_bytes, in_quotes(name)));
  return name;
}

std::string name_from_file(const std::string& given, const ShapeFile& file,
                           std::span<const ShapeFile> files) {
  if (!file.shape.keys.contains(Key::digest)) return given;
  std::string file_name = short_file_name(file.node->text);
  if (given.empty()) return file_name;
  const auto is_other = [&](const ShapeFile& each) {
    return each.node != file.node && each.shape.keys.contains(Key::digest);
  };
  return std::ranges::any_of(files, is_other) ? fmt::format("{} ({})", given, file_name) : given;
}

}  // namespace dnnsweep
