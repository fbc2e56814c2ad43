// Valid configs, and the errors for invalid ones.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "suite/io/input_error.hpp"
#include "suite/sweep/presets.hpp"
#include "suite/sweep/sweep.hpp"
#include "tests/sweep/configs.hpp"

namespace dnnsweep {
namespace {

using testing::config_of;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::ids_of;

/// Six lines, which lack only the batch.
const std::string fc = "sweeps:\n  - model: fc\n    layers: 2\n    nodes: 8\n    input: 4\n    output: 3\n";
const std::string one_case = fc + "    batch: 1\n";

std::string refusal(const std::string& yaml, const std::vector<std::string>& overrides = {}) {
  try {
    config_of(yaml, overrides);
    return "accepted";
  } catch (const InputError& error) {
    return error.what();
  }
}

std::vector<std::string> values_of(Key key, const Config& config) {
  std::vector<std::string> values;
  values.reserve(config.cases.size());
  for (const Case& spec : config.cases) values.push_back(to_text(spec.get(key)));
  return values;
}

TEST(Config, OnlySweepsIsRequired) {
  const Config config = config_of(one_case);
  EXPECT_THAT(ids_of(config), ElementsAre("fc/layers=2/nodes=8/input=4/output=3/batch=1/train/fp32/rmsprop/"
                                          "learning_rate=0.001/seed=42"));
  EXPECT_EQ(config.name, "my");
  EXPECT_EQ(config.method, (Method{3, 5, Seconds(0.1), Seconds(0.02), Seconds(600)}));
  EXPECT_TRUE(config.backends.empty() && config.threads.empty() && config.cores.empty());
}

TEST(Config, ReadsEveryTopKey) {
  const Config config = config_of(one_case + R"(
name: Night 1
backends: [oneDNN, old=/Opt/Worker, onednn]
threads: {from: 1, to: 4, times: 2}
cores: 0-2,8
device: 1
measure: {rounds: 7, repeats: 2, warmup: 0, sample_time: 1.5s, timeout: 1h}
defaults: {seed: 7, batch: 99, heads: 2}
)");
  EXPECT_EQ(config.name, "Night 1");
  EXPECT_THAT(config.backends, ElementsAre("onednn", "old=/Opt/Worker"));
  EXPECT_THAT(config.threads, ElementsAre(1, 2, 4));
  EXPECT_THAT(config.cores, ElementsAre(0, 1, 2, 8));
  EXPECT_EQ(config.device, "1");
  EXPECT_EQ(config.method, (Method{7, 2, Seconds(0), Seconds(1.5), Seconds(3600)}));
  EXPECT_THAT(values_of(Key::seed, config), ElementsAre("7"));
  EXPECT_THAT(values_of(Key::batch, config), ElementsAre("1"));
}

TEST(Config, Ranges) {
  const auto batches = [](const std::string& text) {
    return values_of(Key::batch, config_of(fc + "    batch: " + text));
  };
  EXPECT_THAT(batches("{from: 2, to: 4}"), ElementsAre("2", "3", "4"));
  EXPECT_THAT(batches("{from: 2, to: 100, times: 4}"), ElementsAre("2", "8", "32"));
  EXPECT_THAT(batches("{from: 9, to: 2, step: -3}"), ElementsAre("9", "6", "3"));
  EXPECT_THAT(batches("{from: 100, to: 1, times: 0.1}"), ElementsAre("100", "10", "1"));
  EXPECT_THAT(batches("[5, {from: 4, to: 6}, [1]]"), ElementsAre("5", "4", "6", "1"));
  EXPECT_THAT(values_of(Key::learning_rate, config_of(one_case + "    lr: {from: 1e-3, to: 0.1, times: 10}")),
              ElementsAre("0.001", "0.01", "0.1"));
  EXPECT_THAT(values_of(Key::seed, config_of(one_case + "    seed: [0, 9223372036854775807]")),
              ElementsAre("0", "9223372036854775807"));
}

TEST(Config, EverySpellingGivesTheSameCases) {
  const auto clean = ids_of(config_of(R"(
sweeps:
  - {model: fc, layers: 10, nodes: 1024, input: 1000, output: 64, batch: 8, mode: infer, precision: [fp32, bf16]}
)"));
  ASSERT_EQ(clean.size(), 2U);
  for (const char* yaml : {
           "\xEF\xBB\xBFSWEEPS:\r\n- Model: FC\r\n  Layers:\u00A0010\r\n  NODES: 1_024\r\n  input: 1e3\r\n"
           "  output: '64'\r\n  Batch_Size: 8.0\r\n  mode: Inference\r\n  precision: [float32, BFloat16]\r\n",
           R"({"sweeps": [{"model": "fc", "layers": "10", "nodes": 1024, "input": 1E+3, "output": 64,
               "batch-size": 8, "mode": "infer", "dtype": ["FP32", "bf16"]}]})",
           "---\nfc_defaults: &small {model: fc, layers: 1, nodes: 1024, input: 1000}\n"
           "x-rest: &rest {input: 5, output: 64, mode: infer}\n"
           "sweeps:\n- &first {<<: [*small, *rest], layers: 10, batch: 8}\n- {precision: bf16, <<: "
           "*first}\n...\n",
       }) {
    EXPECT_EQ(ids_of(config_of(yaml)), clean) << yaml;
  }
}

TEST(Config, RefusalsNameTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> table{
      {"", ":1: the config is empty"},
      {"name: x\n", ":1: the config needs 'sweeps'"},
      {"- 1\n", ":1: the config must be a map"},
      {"sweeps: []\n", ":1: sweeps is an empty list"},
      {"sweeps:\n- {batch: 1}\n", ":2: a sweep needs a model"},
      {"sweeps:\n- {model: resnet5, batch: 1}\n", "not 'resnet5'; did you mean 'resnet50'?"},
      {fc, ":2: fc needs batch"},
      {fc + "    bacth: 1\n", ":7: unknown key 'bacth' in a sweep; did you mean 'batch'?"},
      {fc + "    batch:\n\nname: x\n", ":7: batch has no value"},
      {fc + "    batch: 32.5\n", ":7: batch must be an integer from 1 to 2147483647, not '32.5'"},
      {fc + "    batch:\n    - 1\n    - 0\n", ":9: batch must be an integer"},
      {fc + "    batch: 1e30\n", ":7: batch must be an integer"},
      {fc + "    batch: 32, 64\n", "a list is written [1, 2]"},
      {fc + "    batch: []\n", ":7: batch is an empty list"},
      {fc + "    batch: [1, 2\n    seed: 1\n", "(it began at"},
      {fc + "\tbatch: 1\n", ":7: the line is indented with a tab"},
      {fc + "    batch: *nowhere\n", ":7: not YAML"},
      {fc + "    batch: &a [1, *a]\n", ":7: an alias lies inside its own anchor"},
      {fc + "    batch: {from: 1, to: 8, times: 1}\n", ":7: the range of batch never ends"},
      {fc + "    batch: {from: 1, to: 8, step: 0}\n", ":7: the range of batch never ends"},
      {fc + "    batch: {from: 8, to: 1, times: 2}\n", ":7: the range of batch never ends"},
      {fc + "    batch: {from: 1, step: 2}\n", ":7: the range of batch never ends"},
      {fc + "    batch: {from: 4, to: 99, times: 1.5}\n", ":7: the range of batch comes to 13.5"},
      {fc + "    batch: {from: 1, to: 8, step: 1, times: 2}\n", "not both"},
      {fc + "    batch: {form: 1, to: 8}\n", "did you mean 'from'?"},
      {one_case + "    Batch_Size: 2\n", ":8: the key 'Batch_Size' is given twice, first as 'batch'"},
      {one_case + "    heads: 2\n", ":8: fc takes no heads"},
      {one_case + "    mode: decode\n", ":2: fc has no decode mode"},
      {one_case + "    learning_rate: 0\n", ":8: learning_rate must be a number above 0"},
      {one_case + "    seed: -1\n", ":8: seed must be an integer"},
      {one_case + "    exclude: [{node: 8}]\n", ":8: unknown key 'node' in a rule of exclude; did you mean"},
      {one_case + "    exclude: [{nodes: 8}]\n", ":2: 'exclude' leaves no case"},
      {one_case + "    sample: 0\n", ":8: sample must be an integer"},
      {one_case + "rounds: 3\n", ":8: rounds belongs under 'measure'"},
      {one_case + "mesure: {}\n", ":8: unknown key 'mesure' in the config; did you mean 'measure'?"},
      {"default: &d {seed: 1}\nx-y: *d\n" + one_case, ":1: unknown key 'default'"},
      {one_case + "measure: {warmup: 100}\n", ":8: warmup must be a time with its unit"},
      {one_case + "measure: {timeout: 0s}\n", ":8: timeout must be above 0"},
      {one_case + "threads: 0\n", ":8: threads must be an integer"},
      {one_case + "name: \"study\ndefaults: {precision: bf16}\n", ":8: the quote is never closed"},
      {one_case + "name: 'study\n\n  ", ":8: the quote is never closed"},
      {one_case + "name: \"study", ":8: the quote is never closed"},
      {fc + "    batch: [1, \"2]\n", ":7: the quote is never closed"},
      {fc + "    batch: [1,024, 2,048]\n", ":7: YAML reads '1,024' as 1 and 024"},
      {fc + "    batch: {from: 1, to: 1,000}\n", ":7: YAML reads '1,000'"},
      {fc + "    batch: !range [1, 8]\n", ":7: unknown tag '!range'"},
      {fc + "    batch: !!python/object/apply:range [1, 8]\n",
       ":7: unknown tag '!!python/object/apply:range'"},
      {one_case + "name: !env NAME\n", ":8: unknown tag '!env'"},
      {one_case + "name: \"\\ud83d\"\n", ":8: not YAML: a \\u escape is half a surrogate pair"},
      {one_case + "measure:\n\trounds: 2\n", ":9: the line is indented with a tab"},
      {one_case + "measure:\n  \trounds: 2\n", ":9: the line is indented with a tab"},
      {one_case + "    \tseed: 2\n", ":8: the line is indented with a tab"},
      {fc + "    batch: [1]\n\tseed: 2\n", ":8: the line is indented with a tab"},
      {one_case + "    lr: 1e-60\n", ":8: learning_rate 1e-60 is zero in fp32"},
      {one_case + "    lr: {from: 1, to: 1e60, times: 10}\n", ":8: learning_rate 1e+60 is infinite in fp32"},
      {one_case + "---\n" + one_case, ":9: a second YAML document"},
  };
  for (const auto& [yaml, message] : table) {
    EXPECT_THAT(refusal(yaml), AllOf(HasSubstr("my.yaml:"), HasSubstr(message))) << yaml;
  }
}

TEST(Config, TakesValidYamlWithTabsTagsAndEmptySections) {
  const std::string two_cases = fc + "    batch: [1, 2]\n";
  const std::string flow = "\n\t{model: fc, layers: 2, nodes: 8,\n\tinput: 4, output: 3, batch: [1, 2]}\n";
  for (const std::string& yaml :
       {two_cases + "    exclude: []\n", two_cases + "    exclude:\n    # - {batch: 1}\n",
        two_cases + "    exclude: []\ndefaults: {exclude: [{batch: 1}]}\n",
        two_cases + "defaults:\nmeasure:\n", "x-notes: |\n  Makefile:\n  \tcmd: run\n" + two_cases,
        fc + "\t\n\t# a: b\n    batch: [1, 2]\n", "sweeps: [" + flow + "]\n",
        fc + "    batch: !!python/tuple [!!int 1, !!str 2]\n", "x-theirs: !include [1,024]\n" + two_cases}) {
    ASSERT_EQ(refusal(yaml), "accepted") << yaml;
    EXPECT_THAT(values_of(Key::batch, config_of(yaml)), ElementsAre("1", "2")) << yaml;
  }
}

TEST(Config, TakesAnyValidJson) {
  const Config config = config_of(
      "\t{\"name\": \"run \\ud83d\\ude80 \\\\ud83d\", \"sweeps\":\t[\n\t"
      R"({"model": "resnet50", "batch": [1, 2]}]})");
  EXPECT_EQ(config.name, "run \U0001F680 \\ud83d");
  EXPECT_THAT(values_of(Key::batch, config), ElementsAre("1", "2"));
}

TEST(Config, AListThatMayContainThousandsGetsANote) {
  const auto with_batches = [](const std::string& list) { return config_of(one_case, {"batch=" + list}); };
  EXPECT_THAT(with_batches("[16,384]").notes, ElementsAre(HasSubstr("'16,384'")));
  EXPECT_THAT(with_batches("[500, 1,500]").notes, ElementsAre(HasSubstr("'1,500'")));
  EXPECT_THAT(values_of(Key::batch, with_batches("[64,128, 256]")), ElementsAre("64", "128", "256"));
  for (const char* list : {"[64,128,256]", "[16, 384]", "[001,002]", "[1, 024]"}) {
    EXPECT_THAT(with_batches(list).notes, ElementsAre()) << list;
  }
}

TEST(Config, RefusesWhatIsOverALimit) {
  EXPECT_THAT(refusal(one_case + "#" + std::string(1'000'000, 'x')), HasSubstr("over the limit of 1.00 MB"));
  EXPECT_THAT(refusal("sweeps: " + std::string(5000, '[')), HasSubstr("my.yaml:1: nested over the limit"));
  std::string laughs = "x-0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n";
  for (int i = 1; i < 20; ++i) {
    laughs +=
        fmt::format("x-{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  }
  EXPECT_THAT(refusal(laughs + fc + "    batch: *a19"), HasSubstr("my.yaml:7: with its aliases expanded"));
  EXPECT_THAT(refusal(fc + "    batch: {from: 1, to: 10000001}"),
              HasSubstr("10,000,001 cases, over the limit of 10,000,000"));
  EXPECT_THAT(refusal(fc + "    batch: {from: 1, to: 2e9}\n    seed: {from: 0, to: 1e18}"),
              HasSubstr("my.yaml:2: the grid is too large to count"));
  EXPECT_THAT(refusal(one_case, {"nodes=[8, 2e9]", "batch=[1, 2e9]"}),
              AllOf(HasSubstr("my.yaml:2: the model's sizes overflow"), HasSubstr("nodes=2000000000")));
  EXPECT_THAT(refusal(one_case, {"nodes=[2e9, 8]", "batch={from: 1, to: 5e6}"}),
              AllOf(HasSubstr("overflow"), HasSubstr("batch=5000000/")));
  EXPECT_THAT(refusal(one_case, {"layers=2e9"}), HasSubstr("my.yaml:2: the model is too deep"));
}

TEST(Config, SetOverridesEverySweepThatTakesTheKey) {
  const std::string two = one_case + "  - {model: resnet50, batch: 2}\n";
  const Config config = config_of(two, {"batch=7", "Batch_Size=[3, 4]", "image=64", "rounds=9",
                                        "measure.warmup=1s", "name=a: b", "defaults.seed=5"});
  EXPECT_THAT(values_of(Key::batch, config), ElementsAre("3", "4", "3", "4"));
  EXPECT_THAT(values_of(Key::image, config), ElementsAre("", "", "64", "64"));
  EXPECT_THAT(values_of(Key::seed, config), ElementsAre("5", "5", "5", "5"));
  EXPECT_EQ(config.method, (Method{.rounds = 9, .warmup = Seconds(1)}));
  EXPECT_EQ(config.name, "a: b");
  EXPECT_THAT(values_of(Key::model, config_of(two, {"model=ResNet-50"})), ElementsAre("resnet50"));
}

TEST(Config, SetIsCheckedLikeTheFile) {
  EXPECT_EQ(refusal(one_case, {"batch"}), "--set batch: write it as KEY=VALUE");
  EXPECT_THAT(refusal(one_case, {"batch=0"}), HasSubstr("--set batch=0: batch must be an integer"));
  EXPECT_THAT(refusal(one_case, {"batch="}), HasSubstr("--set batch=: batch has no value"));
  EXPECT_THAT(refusal(one_case, {"learning_rate=1e60"}), HasSubstr("is infinite in fp32"));
  EXPECT_THAT(refusal(one_case, {"ronds=2"}), HasSubstr("did you mean 'rounds'?"));
  EXPECT_THAT(refusal(one_case, {"measure.ronds=2"}), HasSubstr("did you mean 'rounds'?"));
  EXPECT_THAT(refusal(one_case, {"sweeps.0.batch=2"}), HasSubstr("give the key alone"));
  EXPECT_THAT(refusal(one_case, {"heads=2"}), HasSubstr("--set heads=2: fc takes no heads"));
}

TEST(Config, TheManualHasEveryKeyAndPreset) {
  const std::string manual = testing::read_file(testing::source_dir() / "docs/config.md");
  for (const std::string_view key : sweep_keys()) EXPECT_THAT(manual, HasSubstr(fmt::format("`{}`", key)));
  for (const Preset& preset : presets()) {
    const std::size_t cases = load_config(std::string(preset.name)).cases.size();
    EXPECT_THAT(manual, HasSubstr(fmt::format("| `{}` | {} |", preset.name, fmt::group_digits(cases))));
  }
  const std::string fence = "```yaml\n";
  for (std::size_t at = manual.find(fence); at != std::string::npos; at = manual.find(fence, at)) {
    at += fence.size();
    EXPECT_EQ(refusal(manual.substr(at, manual.find("```", at) - at)), "accepted");
  }
}

}  // namespace
}  // namespace dnnsweep
