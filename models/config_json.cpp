#include "models/config_json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace dnnsweep {
namespace {

using Json = nlohmann::json;

/// What a `model_type` implies in the Transformers library. None of them ties its embeddings by default.
struct ModelType {
  std::string_view name;
  bool qkv_bias = false;
  bool qk_norm = false;
  bool use_sliding_window = true;  // unless the file says otherwise
  // The values of absent fields. A field that is null has no value, whatever these are.
  Value num_key_value_heads = {};
  Value head_dim = {};
  Value sliding_window = {};
};

constexpr std::array model_types{
    ModelType{.name = "llama"},
    ModelType{.name = "mistral", .num_key_value_heads = 8, .sliding_window = 4096},
    ModelType{.name = "qwen2", .qkv_bias = true, .use_sliding_window = false, .sliding_window = 4096},
    ModelType{.name = "qwen3",
              .qk_norm = true,
              .use_sliding_window = false,
              .head_dim = 128,
              .sliding_window = 4096}};

class Fields {
 public:
  explicit Fields(std::string_view text) {
    try {
      object_ = Json::parse(text);
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();  // "[the exception's id] its cause"
      throw ModelError(fmt::format("not JSON: {:.200}", message.substr(message.find(' ') + 1)));
    }
    if (!object_.is_object()) throw ModelError("it must be a JSON object, as a model's config.json is");
  }

  /// Null where the field is absent or null.
  const Json* find(const char* name) const {
    const auto found = object_.find(name);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  /// A field that is present, as it is written.
  std::string shown(const char* name) const {
    const Json& value = object_.at(name);
    return value.is_primitive() ? fmt::format("{:.60}", value.dump())
                                : fmt::format("an {}", value.type_name());
  }

  Value size_or(const char* name, const Value& if_absent) const {
    const Json* value = find(name);
    if (!value) return object_.contains(name) ? Value() : if_absent;
    constexpr std::int64_t max = ValueType::size().max;
    const double number = value->is_number() ? value->get<double>() : 0;
    if (number < 1 || number > max || number != std::floor(number))
      throw ModelError(fmt::format("{} must be an integer from 1 to {}, not {}", name, max, shown(name)));
    return static_cast<std::int64_t>(number);
  }

  Value size(const char* name) const {
    if (!find(name)) throw ModelError(fmt::format("it has no {}", name));
    return size_or(name, {});
  }

  bool flag(const char* name, bool if_absent = false) const {
    const Json* value = find(name);
    if (value && !value->is_boolean())
      throw ModelError(fmt::format("{} must be true or false, not {}", name, shown(name)));
    return value ? value->get<bool>() : if_absent;
  }

 private:
  Json object_;
};

/// Refuses what `llama` lacks, with every cause at once.
const ModelType& supported_type(const Fields& fields) {
  const Json* name = fields.find("model_type");
  if (!name) throw ModelError("it has no model_type, so it is not a model's config.json");
  const auto* type =
      std::ranges::find(model_types, name->is_string() ? name->get<std::string>() : "", &ModelType::name);
  std::vector<std::string> causes;
  if (type == model_types.end()) {
    std::array<std::string_view, model_types.size()> known;
    std::ranges::transform(model_types, known.begin(), &ModelType::name);
    causes.push_back(fmt::format("model_type must be one of {}, not {}", fmt::join(known, ", "),
                                 fields.shown("model_type")));
  }
  for (const char* experts : {"num_local_experts", "num_experts", "n_routed_experts"}) {
    const Json* count = fields.find(experts);
    if (count && (!count->is_number() || count->get<double>() > 1))
      causes.push_back(
          fmt::format("{} is {}, but experts are not supported", experts, fields.shown(experts)));
  }
  // Qwen2 has its three biases whatever attention_bias says.
  if (fields.flag("attention_bias") && (type == model_types.end() || !type->qkv_bias))
    causes.emplace_back("attention_bias is true, but a bias on the attention's output is not supported");
  if (fields.flag("mlp_bias"))
    causes.emplace_back("mlp_bias is true, but biases in the feed-forward layer are not supported");
  if (!causes.empty()) throw ModelError(fmt::to_string(fmt::join(causes, "; ")));
  return *type;
}

Value boolean(bool value) { return std::string_view(value ? "true" : "false"); }

}  // namespace

PublishedShape read_config_json(std::string_view text) {
  const Fields fields(text);
  const ModelType& type = supported_type(fields);
  PublishedShape shape;
  shape.keys[Key::model] = std::string_view("llama");
  shape.keys[Key::layers] = fields.size("num_hidden_layers");
  shape.keys[Key::embedding] = fields.size("hidden_size");
  shape.keys[Key::heads] = fields.size("num_attention_heads");
  shape.keys[Key::kv_heads] = fields.size_or("num_key_value_heads", type.num_key_value_heads);
  shape.keys[Key::head_size] = fields.size_or("head_dim", type.head_dim);
  shape.keys[Key::feed_forward] = fields.size("intermediate_size");
  shape.keys[Key::vocab] = fields.size("vocab_size");
  shape.keys[Key::tied] = boolean(fields.flag("tie_word_embeddings"));
  shape.keys[Key::qkv_bias] = boolean(type.qkv_bias);
  shape.keys[Key::qk_norm] = boolean(type.qk_norm);

  const bool slides = fields.flag("use_sliding_window", type.use_sliding_window);
  const Value window = slides ? fields.size_or("sliding_window", type.sliding_window) : Value();
  if (const auto* positions = std::get_if<std::int64_t>(&window)) {
    shape.limits.push_back(
        {Key::length, *positions,
         fmt::format("sliding_window is {}, and a sliding window shorter than length is not supported",
                     *positions)});
  }
  return shape;
}

}  // namespace dnnsweep
