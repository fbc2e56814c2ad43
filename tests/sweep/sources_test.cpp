// The models `hf` and `module` in a config.
#include <gmock/gmock.h>

#include "backends/worker/json.hpp"
#include "models/family.hpp"
#include "suite/io/input_error.hpp"
#include "suite/results/case_columns.hpp"
#include "suite/sweep/shape_files.hpp"
#include "tests/sweep/configs.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Sources : public ::testing::Test {
 protected:
  Sources() {
    scratch.write("net.py", "def make(batch): pass\n");
    scratch.write("other.json", R"({"model_type": "other", "limit": Infinity})");
    scratch.write("llama.json", R"({"model_type": "llama", "hidden_size": 8, "intermediate_size": 8,
                                    "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 9})");
  }

  Config load(const std::string& yaml, const std::vector<std::string>& overrides = {}) const {
    return load_config(scratch.write("my.yaml", yaml), overrides);
  }
  Config sweep(const std::string& keys, const std::vector<std::string>& overrides = {}) const {
    return load("sweeps: [{batch: 2, " + keys + "}]", overrides);
  }
  static std::vector<std::string> values(const Config& config, Key key) {
    std::vector<std::string> all(config.cases.size());
    std::ranges::transform(config.cases, all.begin(),
                           [&](const Case& spec) { return to_text(spec.get(key)); });
    return all;
  }

  Scratch scratch;
};

TEST_F(Sources, ArgsAreSweptLikeKeys) {
  EXPECT_THAT(
      values(sweep("from: net.py:make, args: {width: {from: 8, to: 16, times: 2}, lr: [0.5, 1]}"), Key::args),
      ElementsAre("lr:0.5+width:8", "lr:0.5+width:16", "lr:1+width:8", "lr:1+width:16"));
  const Config config = load(R"(
defaults: {args: {a: 1, b: 1, c: 1}}
sweeps: [{from: net.py:make, batch: 2, args: {b: [2, 3, 4]}, exclude: {args: {b: 3}}}])",
                             {"args.c=5", "args.Dim=6"});
  EXPECT_THAT(values(config, Key::args), ElementsAre("Dim:6+a:1+b:2+c:5", "Dim:6+a:1+b:4+c:5"));
}

TEST_F(Sources, ArgsKeepTheirTypesAndSurviveAnId) {
  const Config config = sweep(
      R"(from: net.py:make, args: {x: [64, "64", 64.0, 1e30, True, null, "", "a/b, =c+é", [1, [gelu]]]})");
  Json given;
  for (const Case& spec : config.cases) {
    EXPECT_EQ(Case::from_id(spec.id()), spec);
    EXPECT_EQ(spec.id().find_first_of(" ,"), std::string::npos) << spec.id();
    given.push_back(Json::parse(build_graph(spec).source.value().args).at("x"));
  }
  EXPECT_EQ(given.dump(), R"([64,"64",64.0,1e+30,true,null,"","a/b, =c+é",[1,["gelu"]]])");
}

TEST_F(Sources, ArgsKeepTheirLetterCaseInAFile) {
  const Case spec = sweep("from: net.py:make, args: {N: 2, act: GELU, path: a/b}").cases.front();
  EXPECT_EQ(read_id(spec.id()), spec);
  EXPECT_EQ(read_id("MODULE" + spec.id().substr(6)), spec);
}

TEST_F(Sources, OneTextInTwoFoldersIsRefused) {
  for (const char* path : {"a/bench.py", "b/bench.py"}) scratch.write(path, "from net import make\n");
  EXPECT_THAT([&] { sweep("from: [a/bench.py:make, b/bench.py:make]"); },
              ThrowsMessage<InputError>(HasSubstr("it has the same text as")));
}

TEST_F(Sources, TheDigestFollowsTheContentAndTheFunction) {
  const auto digest = [&](const std::string& keys) { return sweep(keys).cases.front()[Key::digest]; };
  scratch.write("copy.py", scratch.read("net.py"));
  scratch.write("edited.py", scratch.read("net.py") + "x = 1\n");
  EXPECT_EQ(digest("from: copy.py:make"), digest("from: net.py:make"));
  EXPECT_NE(digest("from: edited.py:make"), digest("from: net.py:make"));
  EXPECT_NE(digest("from: net.py:build"), digest("from: net.py:make"));
  scratch.write("spaced.json", "{\n \"limit\": Infinity,\n \"model_type\": \"other\"\n}");
  EXPECT_EQ(digest("model: hf, from: spaced.json"), digest("model: hf, from: other.json"));
  EXPECT_NE(digest("model: hf, from: llama.json"), digest("model: hf, from: other.json"));
}

TEST_F(Sources, TheModelDecidesHowAConfigJsonIsRead) {
  EXPECT_THAT(values(sweep("model: [llama, hf], from: llama.json, length: 4"), Key::model),
              ElementsAre("llama", "hf"));
  EXPECT_THAT(values(sweep("from: other.json", {"model=hf"}), Key::model), ElementsAre("hf"));
  EXPECT_THAT(
      values(load("defaults: {model: hf}\nsweeps: [{from: other.json, batch: 1, layers: [1, 3], image: 2}]"),
             Key::layers),
      ElementsAre("1", "3"));
}

TEST_F(Sources, ASavedModuleKeepsItsTextAndItsFolder) {
  const auto copy = scratch.write("job/my.yaml", "sweeps: [{batch: 2, from: saved.py:make}]");
  const auto saved = scratch.write("saved.py", "before = 1\n");
  save_shape_file(copy, "saved.py:make", saved);
  scratch.write("saved.py", "after = 1\n");
  const ModelSource source = build_graph(load_config(copy).cases.front()).source.value();
  EXPECT_EQ(source.text, "before = 1\n");
  EXPECT_EQ(source.path, saved);
}

TEST_F(Sources, BadInputNamesTheCause) {
  scratch.write("list.json", "[1]");
  for (const auto& [keys, cause] : std::vector<std::pair<std::string, std::string>>{
           {"model: hf", "hf needs `from`"},
           {"model: module", "module needs `from`"},
           {"model: module, from: net.py", "FILE.py:FUNCTION, not 'net.py'"},
           {"from: gone.py:make", "gone.py"},
           {"model: hf, from: list.json", "it has no model_type"},
           {"model: hf, from: my.yaml", "it is not JSON"},
           {"model: hf, from: other.json, args: {a: 1}", "hf takes no args"},
           {"from: net.py:make, mode: decode", "module has no decode mode"},
           {"from: net.py:make, args: [1]", "args must be a map"},
           {"from: net.py:make, args: {batch: 1}", "give batch beside args"},
           {"from: net.py:make, args: {a-b: 1}", "'a-b' is not the name of a Python argument"},
           {"from: net.py:make, args: {a: []}", "a is an empty list"},
           {"from: net.py:make, args: {a: {from: 1, to: 999}, b: {from: 1, to: 999}}", "combinations"}}) {
    EXPECT_THAT([&] { sweep(keys); }, ThrowsMessage<InputError>(HasSubstr(cause))) << keys;
  }
}

}  // namespace
}  // namespace dnnsweep::testing
