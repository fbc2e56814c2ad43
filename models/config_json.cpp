#include "models/config_json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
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
  // The library ignores these fields in the types that do not have them.
  bool has_attention_bias = false;
  bool has_mlp_bias = false;
  // The values of absent fields. A field that is null has no value, whatever these are.
  Value num_key_value_heads = {};
  Value head_dim = {};
  Value sliding_window = {};
  std::optional<bool> use_sliding_window = {};  // nothing where the type lacks the field
  Value max_window_layers = {};                 // likewise
};

constexpr std::array model_types{
    ModelType{.name = "llama", .has_attention_bias = true, .has_mlp_bias = true, .use_sliding_window = true},
    ModelType{.name = "mistral", .num_key_value_heads = 8, .sliding_window = 4096},
    ModelType{.name = "qwen2",
              .qkv_bias = true,
              .num_key_value_heads = 32,
              .sliding_window = 4096,
              .use_sliding_window = false,
              .max_window_layers = 28},
    ModelType{.name = "qwen3",
              .qk_norm = true,
              .has_attention_bias = true,
              .num_key_value_heads = 32,
              .head_dim = 128,
              .sliding_window = 4096,
              .use_sliding_window = false,
              .max_window_layers = 28}};

std::string as_written(const Json& value) {
  return value.is_primitive() ? fmt::format("{:.60}", value.dump()) : fmt::format("an {}", value.type_name());
}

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
  std::string shown(const char* name) const { return as_written(object_.at(name)); }

  /// Null where the field is absent or null.
  const Json* list(const char* name) const {
    const Json* value = find(name);
    if (value && !value->is_array())
      throw ModelError(fmt::format("{} must be a list, not {}", name, shown(name)));
    return value;
  }

  Value size_or(const char* name, const Value& if_absent, std::int64_t min = 1) const {
    const Json* value = find(name);
    if (!value) return object_.contains(name) ? Value() : if_absent;
    constexpr std::int64_t max = ValueType::size().max;
    const double number = value->is_number() ? value->get<double>() : -1;
    if (number < min || number > max || number != std::floor(number))
      throw ModelError(
          fmt::format("{} must be an integer from {} to {}, not {}", name, min, max, shown(name)));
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

/// Whether `architecture` names the language model of this type, or of another with the same layers. Any
/// other class has another output layer or none, or brings its own code.
bool is_causal_lm(const Json& architecture, const ModelType& type) {
  const std::string name = architecture.is_string() ? architecture.get<std::string>() : "";
  const auto lower = [](unsigned char each) { return static_cast<char>(std::tolower(each)); };
  return std::ranges::any_of(model_types, [&](const ModelType& other) {
    return other.qkv_bias == type.qkv_bias && other.qk_norm == type.qk_norm &&
           std::ranges::equal(name, fmt::format("{}forcausallm", other.name), {}, lower);
  });
}

/// What keeps a file of a known type from being a `llama`.
void add_causes(const Fields& fields, const ModelType& type, std::vector<std::string>& causes) {
  if (const Json* classes = fields.list("architectures")) {
    const auto other =
        std::ranges::find_if_not(*classes, [&](const Json& each) { return is_causal_lm(each, type); });
    if (other != classes->end()) {
      causes.push_back(
          fmt::format("architectures has {}, but only {:c}{}ForCausalLM is supported, which ends in a matmul "
                      "to the vocabulary",
                      as_written(*other), std::toupper(type.name[0]), type.name.substr(1)));
    }
  }
  if (const Json* layers = fields.list("layer_types")) {
    const auto other = std::ranges::find_if(
        *layers, [](const Json& each) { return each != "full_attention" && each != "sliding_attention"; });
    if (other != layers->end()) {
      causes.push_back(
          fmt::format("layer_types has {}, but only full_attention and sliding_attention are supported",
                      as_written(*other)));
    } else if (const Value count = fields.size("num_hidden_layers"); count != Value(std::ssize(*layers))) {
      causes.push_back(fmt::format("layer_types has a length of {}, but num_hidden_layers is {}",
                                   layers->size(), to_text(count)));
    }
  }
  if (const Json* changes = fields.find("per_layer_config"); changes && !changes->empty())
    causes.emplace_back("per_layer_config is given, but layers of different shapes are not supported");
  if (!fields.flag("is_causal", true))
    causes.emplace_back("is_causal is false, but only causal attention is supported");
  if (type.has_attention_bias && fields.flag("attention_bias"))
    causes.emplace_back("attention_bias is true, but a bias on the attention's output is not supported");
  if (type.has_mlp_bias && fields.flag("mlp_bias"))
    causes.emplace_back("mlp_bias is true, but biases in the feed-forward layer are not supported");
}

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
  if (type != model_types.end()) add_causes(fields, *type, causes);
  if (!causes.empty()) throw ModelError(fmt::to_string(fmt::join(causes, "; ")));
  return *type;
}

/// The first layer, from 0, that has the sliding window if there is one.
std::optional<std::int64_t> first_sliding_layer(const Fields& fields, const ModelType& type) {
  if (const Json* layers = fields.list("layer_types")) {
    const auto first = std::find(layers->begin(), layers->end(), "sliding_attention");
    return first == layers->end() ? std::nullopt : std::optional<std::int64_t>(first - layers->begin());
  }
  if (type.use_sliding_window && !fields.flag("use_sliding_window", *type.use_sliding_window))
    return std::nullopt;
  if (type.max_window_layers.index() == 0) return 0;
  return static_cast<std::int64_t>(to_number(fields.size_or("max_window_layers", type.max_window_layers, 0)));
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

  const auto first = first_sliding_layer(fields, type);
  const Value window = first ? fields.size_or("sliding_window", type.sliding_window) : Value();
  if (const auto* positions = std::get_if<std::int64_t>(&window)) {
    shape.limits.push_back(
        {Key::length, *positions,
         fmt::format("sliding_window is {}{}, and a sliding window shorter than length is not supported",
                     *positions, *first == 0 ? "" : fmt::format(" after the first {} of the layers", *first)),
         *first});
  }
  return shape;
}

}  // namespace dnnsweep
