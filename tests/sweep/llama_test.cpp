// Sweeps of `llama`: its derived defaults, `from`, and the preset of published shapes.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "models/family.hpp"
#include "models/graph/work.hpp"
#include "suite/io/input_error.hpp"
#include "tests/sweep/configs.hpp"

namespace dnnsweep {
namespace {

using ::testing::AllOf;
using testing::config_of;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using testing::ids_of;
using ::testing::ThrowsMessage;

using Words = std::vector<std::string>;

/// The values of the keys in each case, with spaces between them.
Words values_of(const Config& config, std::initializer_list<Key> keys) {
  Words all;
  for (const Case& spec : config.cases) {
    std::string& text = all.emplace_back();
    for (const Key key : keys) text += (text.empty() ? "" : " ") + to_text(spec.get(key));
  }
  return all;
}

Words heads_of(const Config& config) {
  return values_of(config, {Key::heads, Key::kv_heads, Key::head_size});
}

std::string llama(const std::string& keys) {
  return "defaults: {model: llama, layers: 1, embedding: 24, feed_forward: 8, length: 4, vocab: 9, batch: "
         "1}\n"
         "sweeps: [{" +
         keys + "}]\n";
}

TEST(DerivedDefaults, FollowEachCaseOfAGridAndItsOverrides) {
  EXPECT_THAT(heads_of(config_of(llama("heads: [2, 4]"))), ElementsAre("2 2 12", "4 4 6"));
  EXPECT_THAT(heads_of(config_of(llama("heads: 2"), {"heads=6", "embedding=48"})), ElementsAre("6 6 8"));
  EXPECT_THAT(heads_of(config_of(llama("heads: [2, 4], kv_heads: 2"))), ElementsAre("2 2 12", "4 2 6"));
  EXPECT_THAT(heads_of(config_of(llama("heads: 4}, {heads: 4, kv_heads: 4, head_size: 6, tied: no"))),
              ElementsAre("4 4 6"));
}

TEST(DerivedDefaults, AreSeenByExclude) {
  EXPECT_THAT(heads_of(config_of(llama("heads: [2, 4, 6], exclude: [{kv_heads: 2}, {head_size: 4}]"))),
              ElementsAre("4 4 6"));
}

TEST(DerivedDefaults, LeaveOutTheCasesThatHaveNone) {
  const Config config = config_of(llama("heads: [5, 4, 7]"));
  EXPECT_THAT(heads_of(config), ElementsAre("4 4 6"));
  EXPECT_THAT(config.notes, ElementsAre(AllOf(HasSubstr("left out 2 cases"), HasSubstr("needs head_size"))));
  EXPECT_THAT([] { config_of(llama("heads: 5")); }, ThrowsMessage<InputError>(HasSubstr("needs head_size")));
}

TEST(DerivedDefaults, CountWhenACaseOverflows) {
  for (const char* batch : {"1", "{from: 1, to: 20000}"}) {
    const std::string keys = fmt::format("heads: 2, embedding: [8, 2000000000], batch: {}", batch);
    EXPECT_THAT([&] { config_of(llama(keys)); },
                ThrowsMessage<InputError>(AllOf(HasSubstr("overflow"), HasSubstr("head_size=1000000000"))));
  }
}

Words experts_of(const std::string& keys, const Words& overrides = {}) {
  return values_of(config_of(llama("heads: 2, " + keys), overrides), {Key::experts, Key::active_experts});
}

TEST(Experts, AreSweptWithOneDenseCase) {
  EXPECT_THAT(experts_of("experts: [0, 8], active_experts: [1, 2]"), ElementsAre("0 ", "8 1", "8 2"));
  EXPECT_THAT(experts_of("experts: {from: 0, to: 4, step: 2}, active_experts: 2"),
              ElementsAre("0 ", "2 2", "4 2"));
  EXPECT_THAT(experts_of("experts: 8, active_experts: [1, 2]", {"experts=0"}), ElementsAre("0 "));
  EXPECT_THAT(experts_of("experts: 0", {"experts=4", "active_experts=3"}), ElementsAre("4 3"));
  EXPECT_EQ(load_config("experts").cases.size(), (1 + 3 * 4) * 3 * (3 + 5));
}

TEST(Experts, AreInTheIdOnlyOfAMixture) {
  const std::string start =
      "llama/layers=1/embedding=24/length=4/vocab=9/heads=2/kv_heads=2/head_size=12/feed_forward=8";
  const std::string end = "/batch=1/train/fp32/rmsprop/learning_rate=0.001/seed=42";
  const Config config = config_of(llama("heads: 2, experts: [0, 4], active_experts: 2"));
  EXPECT_THAT(ids_of(config), ElementsAre(start + end, start + "/experts=4/active_experts=2" + end));
  for (const Case& spec : config.cases) EXPECT_EQ(Case::from_id(spec.id()), spec);
  EXPECT_EQ(Case::from_id(start + "/experts=0" + end), config.cases.front());
  EXPECT_THAT([&] { Case::from_id(start + "/active_experts=2" + end); },
              ThrowsMessage<ModelError>(HasSubstr("active_experts needs experts above 0")));
}

TEST(Experts, AreSeenByExclude) {
  const std::string grid = "experts: [0, 4, 8], active_experts: [1, 2], exclude: ";
  EXPECT_THAT(experts_of(grid + "{experts: [0, 8]}"), ElementsAre("4 1", "4 2"));
  EXPECT_THAT(experts_of(grid + "{experts: {from: 0, to: 1000, step: 8}}"), ElementsAre("4 1", "4 2"));
  EXPECT_THAT(experts_of(grid + "{active_experts: 1}"), ElementsAre("0 ", "4 2", "8 2"));
}

TEST(Experts, LeaveOutTheCasesWithTooManyActive) {
  const Config config = config_of(llama("heads: 2, experts: [0, 2, 4], active_experts: [4, 8]"));
  EXPECT_THAT(values_of(config, {Key::experts, Key::active_experts}), ElementsAre("0 ", "4 4"));
  EXPECT_THAT(config.notes, ElementsAre(AllOf(HasSubstr("left out 3 cases"),
                                              HasSubstr("active_experts (4) must be at most experts (2)"))));
}

TEST(Experts, NeedBothKeys) {
  const auto expect_refusal = [](const std::string& keys, const Words& overrides, const std::string& cause) {
    EXPECT_THAT([&] { experts_of(keys, overrides); }, ThrowsMessage<InputError>(HasSubstr(cause))) << keys;
  };
  expect_refusal("experts: [0, 8]", {}, "my.yaml:2: llama with experts needs active_experts");
  expect_refusal("active_experts: 2", {}, "my.yaml:2: active_experts needs experts above 0");
  expect_refusal("experts: 0, active_experts: 2", {}, "active_experts needs experts above 0");
  expect_refusal("tied: no", {"active_experts=2"}, "--set active_experts=2: active_experts needs experts");
  expect_refusal("tied: no", {"defaults.active_experts=2"}, "active_experts needs experts");
  EXPECT_THAT(experts_of("tied: no}, {heads: 2, experts: 4, active_experts: 1", {"active_experts=2"}),
              ElementsAre("0 ", "4 2"));
}

struct Published {
  std::int64_t params;
  const char* json;
};

// SmolLM2-135M, Qwen2.5-0.5B, Qwen3-0.6B, Llama-3.2-1B, Mistral-7B, Llama-3-8B, Qwen3-30B-A3B and
// Mixtral-8x7B.
constexpr auto published = std::to_array<Published>({
    {134'515'008, R"({"model_type": "llama", "num_hidden_layers": 30, "hidden_size": 576,
        "num_attention_heads": 9, "num_key_value_heads": 3, "intermediate_size": 1536, "vocab_size": 49152,
        "tie_word_embeddings": true, "attention_bias": false, "rope_scaling": null, "rms_norm_eps": 1e-05})"},
    {494'032'768, R"({"model_type": "qwen2", "num_hidden_layers": 24, "hidden_size": 896,
        "num_attention_heads": 14, "num_key_value_heads": 2, "intermediate_size": 4864, "vocab_size": 151936,
        "tie_word_embeddings": true, "sliding_window": 32768, "use_sliding_window": false})"},
    {596'049'920, R"({"model_type": "qwen3", "num_hidden_layers": 28, "hidden_size": 1024, "head_dim": 128,
        "num_attention_heads": 16, "num_key_value_heads": 8, "intermediate_size": 3072, "vocab_size": 151936,
        "tie_word_embeddings": true, "sliding_window": null, "use_sliding_window": false})"},
    {1'235'814'400, R"({"model_type": "llama", "num_hidden_layers": 16, "hidden_size": 2048, "head_dim": 64,
        "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 8192, "vocab_size": 128256,
        "tie_word_embeddings": true, "mlp_bias": false, "rope_scaling": {"factor": 32.0}})"},
    {7'241'732'096, R"({"model_type": "mistral", "num_hidden_layers": 32, "hidden_size": 4096,
        "head_dim": null, "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 14336,
        "vocab_size": 32000, "sliding_window": 4096, "architectures": ["MistralForCausalLM"]})"},
    {8'030'261'248, R"({"model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096,
        "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 14336, "vocab_size": 128256,
        "tie_word_embeddings": false})"},
    {30'532'122'624, R"({"model_type": "qwen3_moe", "num_hidden_layers": 48, "hidden_size": 2048,
        "head_dim": 128, "num_attention_heads": 32, "num_key_value_heads": 4, "intermediate_size": 6144,
        "moe_intermediate_size": 768, "num_experts": 128, "num_experts_per_tok": 8, "vocab_size": 151936,
        "decoder_sparse_step": 1, "mlp_only_layers": [], "shared_expert_intermediate_size": 0,
        "architectures": ["Qwen3MoeForCausalLM"]})"},
    {46'702'792'704, R"({"model_type": "mixtral", "num_hidden_layers": 32, "hidden_size": 4096,
        "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 14336, "vocab_size": 32000,
        "num_local_experts": 8, "num_experts_per_tok": 2, "architectures": ["MixtralForCausalLM"]})"},
});

class From : public ::testing::Test {
 protected:
  /// Writes a small model's file. A field that is in `more` too has the value given there.
  std::string write(const std::string& more = "", const std::string& name = "config.json") const {
    return scratch.write(name, R"({"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 64,
        "num_attention_heads": 16, "intermediate_size": 40, "vocab_size": 11)" +
                                   (more.empty() ? "" : ", " + more) + "}");
  }

  Config load(const std::string& yaml, const Words& overrides = {}) const {
    return load_config(scratch.write("my.yaml", yaml), overrides);
  }

  Config load_with(const std::string& more, const Words& overrides = {}) const {
    write(more);
    return load(one_case, overrides);
  }

  void expect_refusal(const std::string& yaml, const std::string& cause, const Words& overrides = {}) const {
    EXPECT_THAT([&] { load(yaml, overrides); }, ThrowsMessage<InputError>(HasSubstr(cause))) << yaml;
  }

  testing::Scratch scratch;
  const std::string one_case = "sweeps: [{from: config.json, length: 8, batch: 1}]\n";
};

TEST_F(From, ThePublishedShapesHaveTheirParameterCountsAndAreThePreset) {
  Words ids;
  for (const auto& [params, json] : published) {
    scratch.write("config.json", json);
    const Config config = load(
        "defaults: {model: llama, from: config.json, precision: bf16}\n"
        "sweeps: [{mode: prefill, length: [128, 512], batch: 1},\n"
        "         {mode: decode, length: [128, 2048], batch: [1, 16]}]\n");
    for (const Case& spec : config.cases) {
      EXPECT_EQ(count_work(build_graph(spec)).params, params) << spec.id();
      ids.push_back(spec.id());
    }
  }
  EXPECT_THAT(ids_of(load_config("llm")), ElementsAreArray(ids));
}

TEST_F(From, AbsentAndNullFieldsHaveTheDefaultsOfTheModelType) {
  const std::vector<std::pair<std::string, std::string>> table{
      {"", "16 4 false false false"},
      {R"("num_key_value_heads": null, "head_dim": null, "tie_word_embeddings": null)",
       "16 4 false false false"},
      {R"("num_key_value_heads": 2.0, "head_dim": 6)", "2 6 false false false"},
      {R"("model_type": "mistral")", "8 4 false false false"},
      {R"("model_type": "mistral", "num_key_value_heads": null)", "16 4 false false false"},
      {R"("model_type": "mistral", "attention_bias": true, "mlp_bias": true)", "8 4 false false false"},
      {R"("model_type": "qwen2", "num_attention_heads": 64, "head_dim": 2, "attention_bias": true)",
       "32 2 false true false"},
      {R"("model_type": "qwen2", "num_key_value_heads": null)", "16 4 false true false"},
      {R"("model_type": "qwen3", "num_attention_heads": 64)", "32 128 false false true"}};
  for (const auto& [more, expected] : table) {
    EXPECT_THAT(
        values_of(load_with(more), {Key::kv_heads, Key::head_size, Key::tied, Key::qkv_bias, Key::qk_norm}),
        ElementsAre(expected))
        << more;
  }
}

TEST_F(From, DecidesWhetherThereAreExperts) {
  const auto experts = [&](const std::string& more, const Words& overrides = {}) {
    return values_of(load_with(more, overrides), {Key::feed_forward, Key::experts, Key::active_experts});
  };
  const std::string mixtral = R"("model_type": "mixtral")";
  const std::string qwen = R"("model_type": "qwen3_moe", "moe_intermediate_size": 24)";
  EXPECT_THAT(experts(mixtral), ElementsAre("40 8 2"));
  EXPECT_THAT(experts(mixtral, {"experts=[0, 4]"}), ElementsAre("40 0 ", "40 4 2"));
  EXPECT_THAT(experts(qwen), ElementsAre("24 128 8"));
  EXPECT_THAT(experts(qwen + R"(, "num_local_experts": 16)"), ElementsAre("24 16 8"));
  EXPECT_THAT(experts(qwen + R"(, "num_experts": 0)"), ElementsAre("40 0 "));
  EXPECT_THAT(experts(R"("model_type": "phi3")", {"defaults.experts=8"}), ElementsAre("40 0 "));
}

TEST_F(From, ReadsTheDecoderOfAMultimodalModelWithTheDefaultsThatItLeavesOut) {
  // LLaVA-1.5-7B's decoder is Llama-2-7B with 64 more tokens.
  scratch.write("config.json",
                R"({"model_type": "llava", "vocab_size": 5, "vision_config": {"hidden_size": 8},
      "architectures": ["LlavaForConditionalGeneration"], "text_config": {"vocab_size": 32064}})");
  const Config llava = load(one_case);
  EXPECT_EQ(count_work(build_graph(llava.cases.at(0))).params, 6'738'415'616 + 2 * 64 * 4096);
  EXPECT_THAT(llava.notes, ElementsAre(HasSubstr("only its text decoder is measured")));

  scratch.write("config.json", R"({"model_type": "qwen3_vl_moe", "tie_word_embeddings": true,
      "text_config": {"model_type": "qwen3_vl_moe_text", "num_hidden_layers": 1}})");
  EXPECT_THAT(values_of(load(one_case), {Key::experts, Key::feed_forward, Key::tied, Key::qk_norm}),
              ElementsAre("60 1408 true true"));

  scratch.write("config.json", R"({"model_type": "other", "text_config": {"model_type": "mistral"}})");
  expect_refusal(one_case, "sliding_window is 4096", {"length=4097"});
  EXPECT_TRUE(load_with("").notes.empty());
}

TEST_F(From, KeysBesideItWinAndItOverridesEarlierOnes) {
  write();
  const std::string other = "from=" + write(R"("vocab_size": 99, "num_hidden_layers": 7)", "other.json");
  const auto sizes = [&](const std::string& yaml, const Words& overrides = {}) {
    return values_of(load(yaml, overrides), {Key::layers, Key::vocab, Key::kv_heads});
  };
  const std::string beside =
      "defaults: {vocab: 5, kv_heads: 1, length: 8, batch: 1}\nsweeps: [{from: config.json, layers: [1, "
      "3]}]\n";
  EXPECT_THAT(sizes(beside), ElementsAre("1 11 16", "3 11 16"));
  EXPECT_THAT(sizes(beside, {"layers=4", "heads=8"}), ElementsAre("4 11 8"));
  EXPECT_THAT(sizes(beside, {other}), ElementsAre("1 99 16", "3 99 16"));
  EXPECT_THAT(sizes(llama("heads: 2, kv_heads: 1"), {other}), ElementsAre("7 99 16"));
  EXPECT_THAT(
      sizes("defaults: {from: [config.json, other.json], length: 8, batch: 1}\n"
            "sweeps: [{layers: 1}, {model: transformer, layers: 2, embedding: 8, heads: 2, vocab: 3}]\n"),
      ElementsAre("1 11 16", "1 99 16", "2 3 "));
}

TEST_F(From, APathOnTheCommandLineIsRelativeToTheCurrentFolder) {
  write();
  expect_refusal(one_case, "--set from=config.json: from config.json: ", {"from=config.json"});
}

TEST_F(From, ASlidingWindowMustCoverTheLength) {
  const std::string mistral = R"("model_type": "mistral", "sliding_window": 8)";
  const std::string qwen = R"("model_type": "qwen2", "num_key_value_heads": 2, "sliding_window": 8)";
  const std::string sliding_qwen = qwen + R"(, "use_sliding_window": true)";
  const std::string full_layers = R"(, "layer_types": ["full_attention", "full_attention"])";
  const std::string mixed_layers = R"(, "layer_types": ["full_attention", "sliding_attention"])";
  for (const std::string& more :
       {mistral, mistral + R"(, "use_sliding_window": false, "max_window_layers": 2)", mistral + mixed_layers,
        sliding_qwen + R"(, "max_window_layers": 0)", sliding_qwen + R"(, "max_window_layers": 1)",
        sliding_qwen + mixed_layers}) {
    EXPECT_EQ(load_with(more).cases.size(), 1);
    expect_refusal(one_case, "length is 9, but sliding_window is 8", {"length=[9, 4]"});
  }
  write(R"("model_type": "mistral")");
  expect_refusal(one_case, "sliding_window is 4096", {"length=4097"});
  for (const std::string& more :
       {mistral + R"(, "sliding_window": null)", mistral + full_layers, qwen + R"(, "max_window_layers": 0)",
        qwen + R"(, "model_type": "qwen3", "max_window_layers": 0)", sliding_qwen,
        sliding_qwen + R"(, "max_window_layers": 2)",
        sliding_qwen + R"(, "max_window_layers": 0)" + full_layers}) {
    EXPECT_EQ(load_with(more, {"length=9000"}).cases.size(), 1) << more;
  }
}

TEST_F(From, ASlidingWindowCountsOnlyInTheLayersThatAreBuilt) {
  const std::string more = R"("model_type": "qwen3", "num_key_value_heads": 2, "use_sliding_window": true)";
  EXPECT_EQ(load_with(more, {"length=9000", "layers=28"}).cases.size(), 1);
  expect_refusal(one_case, "sliding_window is 4096 after the first 28 of the layers",
                 {"length=9000", "layers=[2, 29]"});
}

TEST_F(From, ReadsALanguageModelWhateverItsUnusedFieldsHold) {
  const Words plain = ids_of(load_with(""));
  for (const char* more :
       {R"("architectures": ["LlamaForCausalLM"])", R"("architectures": ["LLaMAForCausalLM"])",
        R"("architectures": null, "per_layer_config": {})",
        R"("limit": Infinity, "range": [-Infinity, NaN, -1], "text": "a \" NaN")"})
    EXPECT_EQ(ids_of(load_with(more)), plain) << more;
}

TEST_F(From, RefusesByName) {
  const std::vector<std::pair<std::string, std::string>> table{
      {R"("model_type": "gemma2")",
       R"(one of llama, mistral, mixtral, phi3, qwen2, qwen3, qwen3_moe, not "gemma2"; `model: hf`)"},
      {R"("model_type": "deepseek_v3", "n_shared_experts": 1, "first_k_dense_replace": 3)",
       "n_shared_experts is 1, but shared experts are not supported; first_k_dense_replace is 3"},
      {R"("model_type": "qwen3_moe", "shared_expert_intermediate_size": 64)", "shared experts"},
      {R"("model_type": "qwen3_moe", "mlp_only_layers": [0])", "mlp_only_layers is given"},
      {R"("model_type": "qwen3_moe", "decoder_sparse_step": 2)", "decoder_sparse_step is 2"},
      {R"("model_type": "qwen3_moe")", "it has no moe_intermediate_size"},
      {R"("model_type": "mixtral", "num_local_experts": 1e9)", "experts must be"},
      {R"("model_type": "mixtral", "architectures": ["MistralForCausalLM"])", "only MixtralForCausalLM"},
      {R"("model_type": "phi3", "sliding_window": 7)", "shorter than length is not supported; `model: hf`"},
      {R"("text_config": {"model_type": "gemma3_text"})", "text_config's model_type must be one of"},
      {R"("text_config": {"hidden_size": 8})", "its text_config has no model_type"},
      {R"("text_config": [])", "text_config must be an object"},
      {R"("text_config": {"model_type": "llama"}, "architectures": ["SomeModel"])", "architectures has"},
      {R"("num_experts": 60)", "num_experts is 60"},
      {R"("model_type": null)", "it has no model_type"},
      {R"("model_type": [])", "not an array"},
      {R"("attention_bias": true)", "attention_bias is true"},
      {R"("mlp_bias": true)", "mlp_bias is true"},
      {R"("architectures": ["LlamaForSequenceClassification"])",
       R"(architectures has "LlamaForSequenceClassification", but only LlamaForCausalLM is supported)"},
      {R"("architectures": ["LlamaModel"])", R"(architectures has "LlamaModel")"},
      {R"("architectures": ["LlamaForCausalLMEagle3"])", "architectures has"},
      {R"("architectures": ["Qwen2ForCausalLM"])", "architectures has"},
      {R"("architectures": "LlamaModel")", "architectures must be a list"},
      {R"("layer_types": ["full_attention", "linear_attention"])", R"(layer_types has "linear_attention")"},
      {R"("layer_types": ["full_attention"])", "a length of 1, but num_hidden_layers is 2"},
      {R"("per_layer_config": {"1": {"intermediate_size": 8}})", "per_layer_config is given"},
      {R"("is_causal": false)", "is_causal is false"},
      {R"("num_key_value_heads": NaN)",
       R"(num_key_value_heads must be an integer from 1 to 2147483647, not "NaN")"},
      {R"("vocab_size": null)", "config.json: it has no vocab_size"},
      {R"("hidden_size": "64")", "hidden_size must be an integer"},
      {R"("head_dim": 0)", "head_dim must be an integer"},
      {R"("head_dim": 4.5)", "head_dim must be an integer"},
      {R"("head_dim": 1e30)", "head_dim must be an integer"},
      {R"("tie_word_embeddings": 1)", "tie_word_embeddings must be true or false, not 1"},
      {R"("rope_theta" 1)", "not JSON: parse error at line 2"}};
  for (const auto& [more, cause] : table) {
    write(more);
    expect_refusal(one_case, cause);
  }
  write();
  expect_refusal("sweeps: [{from: absent.json}]\n", "my.yaml:1: from ");
  expect_refusal("sweeps: [{from: []}]\n", "from is an empty list");
  expect_refusal("sweeps: [{from: config.json, batch: 1}]\n", "llama needs length");
  expect_refusal("sweeps: [{model: resnet50, from: config.json, batch: 1}]\n", "but the model is resnet50");
  scratch.write("config.json", "[]");
  expect_refusal(one_case, "must be a JSON object");
}

}  // namespace
}  // namespace dnnsweep
