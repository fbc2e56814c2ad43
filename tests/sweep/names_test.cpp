// A sweep's `name`, and the labels that follow from it.
#include <gmock/gmock.h>

#include "models/labels.hpp"
#include "suite/io/input_error.hpp"
#include "tests/sweep/configs.hpp"

namespace dnnsweep {
namespace {

using testing::config_of;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::ids_of;
using ::testing::ThrowsMessage;

using Words = std::vector<std::string>;

Words labels_of(const Config& config) {
  Words labels;
  for (const Case& spec : config.cases) labels.push_back(label_of(spec));
  return labels;
}

std::string fc(const std::string& sweeps) {
  return "defaults: {model: fc, layers: 1, nodes: 4, input: 3, output: 2, batch: 1}\nsweeps: [" + sweeps +
         "]\n";
}

TEST(Names, StandForTheHyperparametersAndLeaveTheIdAlone) {
  const Config named = config_of(fc("{name: ' my net ', batch: [1, 2], precision: bf16}"));
  EXPECT_THAT(labels_of(named), ElementsAre("my net/batch=1/train/bf16", "my net/batch=2/train/bf16"));
  const Config plain = config_of(fc("{batch: [1, 2], precision: bf16}"));
  EXPECT_EQ(ids_of(named), ids_of(plain));
  EXPECT_EQ(named.cases, plain.cases);
  EXPECT_EQ(label_of(plain.cases[0]), short_id(plain.cases[0]));
  EXPECT_EQ(full_label_of(plain.cases[0]), plain.cases[0].id());
}

TEST(Names, KeepWhatVariesAmongTheCasesOfOne) {
  EXPECT_THAT(labels_of(config_of(
                  fc("{name: a, layers: [1, 2]}, {name: b, layers: 3}, {name: b, layers: 3, nodes: 5}"))),
              ElementsAre("a/layers=1/batch=1/train", "a/layers=2/batch=1/train", "b/nodes=4/batch=1/train",
                          "b/nodes=5/batch=1/train"));
  EXPECT_THAT(labels_of(config_of("sweeps: [{name: a, model: [resnet50, mobilenet], batch: 1}]")),
              ElementsAre("a/resnet50/batch=1/train", "a/mobilenet/batch=1/train"));
  EXPECT_THAT(
      labels_of(config_of("sweeps: [{name: a, model: llama, layers: 1, embedding: 8, heads: 2, vocab: 9,"
                          " feed_forward: 8, length: 4, experts: [0, 4], active_experts: 2, batch: 1}]")),
      ElementsAre("a/length=4/batch=1/train", "a/length=4/experts=4/batch=1/train"));
}

TEST(Names, ComeFromTheDefaultsAndFromTheFirstSweepThatHasOne) {
  EXPECT_THAT(labels_of(config_of(fc("{batch: 2}, {name: own}"), {"defaults.name=all", "name=the config"})),
              ElementsAre("all/batch=2/train", "own/batch=1/train"));
  const Config config = config_of(fc("{batch: 1}, {name: a}, {name: b}"));
  EXPECT_THAT(labels_of(config), ElementsAre("a/batch=1/train"));
  EXPECT_THAT(config.notes, ElementsAre("'a' and 'b' have cases in common, which run once, as 'a'"));
}

TEST(Names, AreNotPassedToAModelThatReplacesTheirs) {
  EXPECT_THAT(labels_of(load_config("llm")), Contains("Mixtral-8x7B/length=512/batch=1/prefill/bf16"));
  const testing::Scratch scratch;
  const std::string file = scratch.write("config.json", R"({"model_type": "llama", "num_hidden_layers": 2,
      "hidden_size": 64, "num_attention_heads": 16, "intermediate_size": 40, "vocab_size": 11})");
  for (const Case& spec : load_config("llm", {"from=" + file}).cases) EXPECT_EQ(spec.name, "");
  EXPECT_EQ(config_of("sweeps: [{name: a, model: resnet50, batch: 1}]", {"model=mobilenet"}).cases.at(0).name,
            "");
}

TEST(Names, AreOneShortLineOfText) {
  EXPECT_EQ(config_of(fc(R"({name: "a\e[31m\nb"})")).cases.at(0).name, "a [31m b");
  EXPECT_EQ(config_of(fc("{name: 1.10}")).cases.at(0).name, "1.10");
  for (const std::string& name : Words{"[a, b]", "''", "' '", std::string(201, 'x')}) {
    EXPECT_THAT([&] { config_of(fc("{name: " + name + "}")); },
                ThrowsMessage<InputError>(HasSubstr("my.yaml:2: name ")));
  }
}

}  // namespace
}  // namespace dnnsweep
