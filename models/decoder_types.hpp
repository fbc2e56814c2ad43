// What each `model_type` that has the shapes of `llama` implies in the Transformers library.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "models/keys.hpp"

namespace dnnsweep {

/// A multimodal file's text_config leaves out the sizes that have these values.
struct DefaultSizes {
  std::int64_t layers, embedding, heads, feed_forward, vocab;
};

/// The values of absent fields, in a type whose feed-forward layers are mixtures.
struct DefaultMixture {
  const char* width_field;  // that of one expert
  std::int64_t experts, active_experts, width;
};

struct DecoderType {
  std::string_view name;
  std::string_view causal_lm;  // its class with an output layer; empty for a multimodal model's decoder
  DefaultSizes sizes;
  std::optional<DefaultMixture> mixture = {};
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

constexpr DecoderType qwen2_vl_decoder(std::string_view name) {
  return {.name = name,
          .causal_lm = "",
          .sizes = {80, 8192, 64, 29568, 152064},
          .qkv_bias = true,
          .num_key_value_heads = 8,
          .sliding_window = 4096,
          .use_sliding_window = false,
          .max_window_layers = 80};
}

inline constexpr std::array decoder_types{
    DecoderType{.name = "llama",
                .causal_lm = "LlamaForCausalLM",
                .sizes = {32, 4096, 32, 11008, 32000},
                .has_attention_bias = true,
                .has_mlp_bias = true,
                .use_sliding_window = true},
    DecoderType{.name = "mistral",
                .causal_lm = "MistralForCausalLM",
                .sizes = {32, 4096, 32, 14336, 32000},
                .num_key_value_heads = 8,
                .sliding_window = 4096},
    DecoderType{.name = "mixtral",
                .causal_lm = "MixtralForCausalLM",
                .sizes = {32, 4096, 32, 14336, 32000},
                .mixture = DefaultMixture{"intermediate_size", 8, 2, 14336},
                .num_key_value_heads = 8},
    DecoderType{.name = "phi3", .causal_lm = "Phi3ForCausalLM", .sizes = {32, 3072, 32, 8192, 32064}},
    DecoderType{.name = "qwen2",
                .causal_lm = "Qwen2ForCausalLM",
                .sizes = {32, 4096, 32, 22016, 151936},
                .qkv_bias = true,
                .num_key_value_heads = 32,
                .sliding_window = 4096,
                .use_sliding_window = false,
                .max_window_layers = 28},
    DecoderType{.name = "qwen3",
                .causal_lm = "Qwen3ForCausalLM",
                .sizes = {32, 4096, 32, 22016, 151936},
                .qk_norm = true,
                .has_attention_bias = true,
                .num_key_value_heads = 32,
                .head_dim = 128,
                .sliding_window = 4096,
                .use_sliding_window = false,
                .max_window_layers = 28},
    DecoderType{.name = "qwen3_moe",
                .causal_lm = "Qwen3MoeForCausalLM",
                .sizes = {24, 2048, 32, 6144, 151936},
                .mixture = DefaultMixture{"moe_intermediate_size", 128, 8, 768},
                .qk_norm = true,
                .has_attention_bias = true,
                .num_key_value_heads = 4,
                .sliding_window = 4096,
                .use_sliding_window = false},
    qwen2_vl_decoder("qwen2_vl_text"),
    qwen2_vl_decoder("qwen2_5_vl_text"),
    DecoderType{.name = "qwen3_vl_text",
                .causal_lm = "",
                .sizes = {32, 4096, 32, 22016, 151936},
                .qk_norm = true,
                .has_attention_bias = true,
                .num_key_value_heads = 32,
                .head_dim = 128},
    DecoderType{.name = "qwen3_vl_moe_text",
                .causal_lm = "",
                .sizes = {24, 2048, 16, 5632, 151936},
                .mixture = DefaultMixture{"moe_intermediate_size", 60, 4, 1408},
                .qk_norm = true,
                .has_attention_bias = true,
                .num_key_value_heads = 16}};

/// A multimodal model that implies something of its decoder. Any other must state it in its text_config.
struct MultimodalType {
  std::string_view name;
  std::string_view decoder;  // where the text_config has no model_type
  bool tied = false;         // where the file has no tie_word_embeddings
};

inline constexpr std::array multimodal_types{MultimodalType{"llava", "llama"},
                                             MultimodalType{"mistral3", "mistral", true},
                                             MultimodalType{"qwen2_vl", "qwen2_vl_text"},
                                             MultimodalType{"qwen2_5_vl", "qwen2_5_vl_text"},
                                             MultimodalType{"qwen3_vl", "qwen3_vl_text"},
                                             MultimodalType{"qwen3_vl_moe", "qwen3_vl_moe_text"}};

}  // namespace dnnsweep
