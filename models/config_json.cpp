#include "models/config_json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "models/config_fields.hpp"
#include "models/decoder_types.hpp"

namespace dnnsweep {
namespace {

using Json = ConfigFields::Json;
using Causes = std::vector<std::string>;

constexpr std::string_view use_hf = "`model: hf` measures the file's own architecture, through PyTorch";

const auto* find_type(const auto& types, std::string_view name) {
  const auto found = std::ranges::find_if(types, [&](const auto& each) { return each.name == name; });
  return found == types.end() ? nullptr : &*found;
}

/// The language model of a file: the whole of it, or a part of a multimodal model.
struct Decoder {
  explicit Decoder(const ConfigFields& file)
      : outer(find_type(multimodal_types, file.text("model_type"))),
        is_nested(file.find("text_config") != nullptr),
        fields(file.section("text_config").value_or(file)) {
    const bool is_implied = outer && (!fields.find("model_type") || fields.text("model_type") == outer->name);
    if (!is_implied && !fields.find("model_type")) {
      throw ModelError(is_nested ? fmt::format("its text_config has no model_type; {}", use_hf)
                                 : "it has no model_type, so it is not a model's config.json");
    }
    type = find_type(decoder_types, is_implied ? std::string(outer->decoder) : fields.text("model_type"));
  }

  bool is_multimodal() const { return outer || is_nested; }
  std::int64_t size(const char* name, std::int64_t in_text_config) const {
    return fields.size(name, is_nested ? Value(in_text_config) : Value());
  }
  std::int64_t layers() const { return size("num_hidden_layers", type->sizes.layers); }

  const MultimodalType* outer;
  bool is_nested;
  ConfigFields fields;
  const DecoderType* type = nullptr;  // null if it is unknown
};

/// Whether `architecture` names the language model of this type, or of another with the same layers. Any
/// other class has another output layer or none, or brings its own code.
bool generates_tokens(const Json& architecture, const Decoder& decoder) {
  const std::string name = architecture.is_string() ? architecture.get<std::string>() : "";
  if (decoder.is_multimodal())
    return name.ends_with("ForConditionalGeneration") || name.ends_with("ForCausalLM");
  const auto lower = [](unsigned char each) { return std::tolower(each); };
  const auto layers_of = [](const DecoderType& type) {
    return std::tuple(type.qkv_bias, type.qk_norm, type.mixture.has_value());
  };
  return !name.empty() && std::ranges::any_of(decoder_types, [&](const DecoderType& other) {
    return layers_of(other) == layers_of(*decoder.type) &&
           std::ranges::equal(name, other.causal_lm, {}, lower, lower);
  });
}

/// Fields that give a model of any type other matmuls than ours, once they exceed `most`.
struct Departure {
  const char* field;
  double most;
  std::string_view unsupported;
};

constexpr std::array departures{Departure{"n_shared_experts", 0, "shared experts"},
                                Departure{"num_shared_experts", 0, "shared experts"},
                                Departure{"shared_expert_intermediate_size", 0, "shared experts"},
                                Departure{"shared_intermediate_size", 0, "shared experts"},
                                Departure{"first_k_dense_replace", 0, "dense layers among mixtures"},
                                Departure{"mlp_only_layers", 0, "dense layers among mixtures"},
                                Departure{"decoder_sparse_step", 1, "dense layers among mixtures"},
                                Departure{"kv_lora_rank", 0, "latent keys and values"},
                                Departure{"cross_attention_layers", 0, "layers of cross-attention"},
                                Departure{"per_layer_config", 0, "layers of different shapes"}};

void add_causes_of_any_type(const ConfigFields& fields, Causes& causes) {
  for (const auto& [field, most, unsupported] : departures) {
    if (!fields.exceeds(field, most)) continue;
    causes.push_back(fmt::format("{} is {}, but {} are not supported", field,
                                 fields.find(field)->is_primitive() ? fields.shown(field) : "given",
                                 unsupported));
  }
  if (const Json* layers = fields.list("layer_types")) {
    const auto other = std::ranges::find_if(
        *layers, [](const Json& each) { return each != "full_attention" && each != "sliding_attention"; });
    if (other != layers->end()) {
      causes.push_back(
          fmt::format("layer_types has {}, but only full_attention and sliding_attention are supported",
                      as_written(*other)));
    }
  }
  if (!fields.flag("is_causal", true))
    causes.emplace_back("is_causal is false, but only causal attention is supported");
}

void add_causes_of_known_type(const ConfigFields& file, const Decoder& decoder, Causes& causes) {
  const ConfigFields& fields = decoder.fields;
  const DecoderType& type = *decoder.type;
  if (const Json* classes = file.list("architectures")) {
    const auto other =
        std::ranges::find_if_not(*classes, [&](const Json& each) { return generates_tokens(each, decoder); });
    if (other != classes->end()) {
      const bool has_class = !decoder.is_multimodal() && !type.causal_lm.empty();
      causes.push_back(fmt::format(
          "architectures has {}, but only {} is supported, which ends in a matmul to the vocabulary",
          as_written(*other), has_class ? type.causal_lm : "a class that generates tokens"));
    }
  }
  if (const Json* layers = fields.list("layer_types"); layers && std::ssize(*layers) != decoder.layers()) {
    causes.push_back(fmt::format("layer_types has a length of {}, but num_hidden_layers is {}",
                                 layers->size(), decoder.layers()));
  }
  for (const char* experts : {"num_local_experts", "num_experts", "n_routed_experts"}) {
    if (!type.mixture && fields.exceeds(experts, 1))
      causes.push_back(
          fmt::format("{} is {}, but {} has no experts", experts, fields.shown(experts), type.name));
  }
  if (type.has_attention_bias && fields.flag("attention_bias"))
    causes.emplace_back("attention_bias is true, but a bias on the attention's output is not supported");
  if (type.has_mlp_bias && fields.flag("mlp_bias"))
    causes.emplace_back("mlp_bias is true, but biases in the feed-forward layer are not supported");
}

/// Refuses what `llama` lacks, with every cause at once.
void require_supported(const ConfigFields& file, const Decoder& decoder) {
  Causes causes;
  if (decoder.type) {
    add_causes_of_known_type(file, decoder, causes);
  } else {
    std::vector<std::string_view> known;
    for (const DecoderType& each : decoder_types) {
      if (decoder.is_nested || !each.causal_lm.empty()) known.push_back(each.name);
    }
    causes.push_back(fmt::format("{}model_type must be one of {}, not {}",
                                 decoder.is_nested ? "text_config's " : "", fmt::join(known, ", "),
                                 decoder.fields.shown("model_type")));
  }
  add_causes_of_any_type(decoder.fields, causes);
  if (!causes.empty()) throw ModelError(fmt::format("{}; {}", fmt::join(causes, "; "), use_hf));
}

void read_feed_forward(const Decoder& decoder, std::map<Key, Value>& keys) {
  const ConfigFields& fields = decoder.fields;
  const auto& mixture = decoder.type->mixture;
  const char* count = fields.find("num_local_experts") ? "num_local_experts" : "num_experts";
  const std::int64_t experts = mixture ? fields.size(count, mixture->experts, 0) : 0;
  keys[Key::experts] = checked_value(key_info(Key::experts), experts);
  if (experts == 0) {
    keys[Key::active_experts] = {};
    keys[Key::feed_forward] = decoder.size("intermediate_size", decoder.type->sizes.feed_forward);
  } else {
    keys[Key::active_experts] = fields.size("num_experts_per_tok", mixture->active_experts);
    keys[Key::feed_forward] = decoder.size(mixture->width_field, mixture->width);
  }
}

/// The first layer, from 0, that has the sliding window if there is one.
std::optional<std::int64_t> first_sliding_layer(const ConfigFields& fields, const DecoderType& type) {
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
  const ConfigFields file(text);
  const Decoder decoder(file);
  require_supported(file, decoder);
  const ConfigFields& fields = decoder.fields;
  const DecoderType& type = *decoder.type;
  PublishedShape shape;
  shape.keys[Key::model] = std::string_view("llama");
  shape.keys[Key::layers] = decoder.layers();
  shape.keys[Key::embedding] = decoder.size("hidden_size", type.sizes.embedding);
  shape.keys[Key::heads] = decoder.size("num_attention_heads", type.sizes.heads);
  shape.keys[Key::kv_heads] = fields.size_or("num_key_value_heads", type.num_key_value_heads);
  shape.keys[Key::head_size] = fields.size_or("head_dim", type.head_dim);
  read_feed_forward(decoder, shape.keys);
  shape.keys[Key::vocab] = decoder.size("vocab_size", type.sizes.vocab);
  shape.keys[Key::tied] = boolean(file.flag("tie_word_embeddings", decoder.outer && decoder.outer->tied) ||
                                  fields.flag("tie_word_embeddings"));
  shape.keys[Key::qkv_bias] = boolean(type.qkv_bias);
  shape.keys[Key::qk_norm] = boolean(type.qk_norm);
  if (decoder.is_multimodal()) shape.note = "the model is multimodal, and only its text decoder is measured";

  const auto first = first_sliding_layer(fields, type);
  const Value window = first ? fields.size_or("sliding_window", type.sliding_window) : Value();
  if (const auto* positions = std::get_if<std::int64_t>(&window)) {
    shape.limits.push_back(
        {Key::length, *positions,
         fmt::format("sliding_window is {}{}, and a sliding window shorter than length is not supported; {}",
                     *positions, *first == 0 ? "" : fmt::format(" after the first {} of the layers", *first),
                     use_hf),
         *first});
  }
  return shape;
}

}  // namespace dnnsweep
