#include "suite/sweep/source_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/worker/json.hpp"
#include "models/user_source.hpp"
#include "suite/io/json_text.hpp"
#include "suite/io/words.hpp"
#include "suite/sweep/graph_file.hpp"

namespace dnnsweep {
namespace {

constexpr int max_depth = 32;

PublishedShape add(std::string_view model, const std::filesystem::path& path, ModelSource source,
                   std::string_view content) {
  const std::int64_t number = numeric_digest(fmt::format("{}\n{}\n{}", model, source.function, content));
  source.model = model;
  source.path = absolute(path).lexically_normal();
  const std::filesystem::path first = add_source(number, source).path;
  if (model == "module" && exists(first) && !equivalent(first.parent_path(), absolute(path).parent_path())) {
    throw ModelError(
        fmt::format("it has the same text as {}, so they would share an id, although they may "
                    "import different files; add a comment to one of them",
                    in_quotes(first.string())));
  }
  return {.keys = {{Key::model, model}, {Key::digest, number}}};
}

Json parse_config(const std::string& text) {
  if (json_depth(text) > max_depth) throw ModelError("it is nested too deeply");
  try {
    return Json::parse(quote_non_finite(text));
  } catch (const Json::exception& error) {
    throw ModelError("it is not JSON: " + json_error_cause(error));
  }
}

}  // namespace

PublishedShape add_hf_file(const std::filesystem::path& path, const std::string& text) {
  const Json config = parse_config(text);
  if (!config.is_object() || !config.value("model_type", Json()).is_string())
    throw ModelError("it has no model_type, so it is not the config.json of a Hugging Face model");
  return add("hf", path, {.model = {}, .path = {}, .text = text}, to_line(config));
}

PublishedShape add_module_file(const std::filesystem::path& path, const std::string& text,
                               const std::string& function) {
  return add("module", path, {.model = {}, .path = {}, .text = text, .function = function}, text);
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !std::isdigit(static_cast<unsigned char>(text.front())) &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

}  // namespace dnnsweep
