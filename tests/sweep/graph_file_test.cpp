#include "suite/sweep/graph_file.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "models/family.hpp"
#include "models/graph/work.hpp"
#include "suite/io/input_error.hpp"
#include "suite/sweep/config.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;
using Json = nlohmann::json;

/// A place in a file, a wrong value for it, and the start of the refusal.
using Faults = std::vector<std::tuple<std::string, Json, std::string>>;

class GraphFile : public ::testing::Test {
 protected:
  std::vector<Case> cases_of(const std::string& text, const std::string& keys = "") const {
    scratch.write("g.json", text);
    return load_config(scratch.write("c.yaml", "sweeps: [{model: graph, file: g.json, " + keys + "}]")).cases;
  }
  std::string refusal(const std::string& text, const std::string& keys = "") const {
    try {
      cases_of(text, keys);
      return "accepted";
    } catch (const InputError& error) {
      return error.what();
    }
  }
  void expect_refused(const Json& original, const Faults& faults) const {
    for (const auto& [place, value, cause] : faults) {
      Json edited = original;
      edited[Json::json_pointer(place)] = value;
      EXPECT_THAT(refusal(edited.dump()), HasSubstr("g.json: " + cause));
    }
  }
  static std::string example() {
    const std::string manual = read_file(source_dir() / "docs/graphs.md");
    const std::size_t begin = manual.find("```json\n") + 8;
    return manual.substr(begin, manual.find("```", begin) - begin);
  }

  Scratch scratch;
};

TEST_F(GraphFile, EveryModelComesBackAsItWasAndScalesWithItsBatch) {
  const std::string transformer = "transformer/layers=2/embedding=8/length=4/vocab=9/heads=2/";
  const std::string llama =
      "llama/layers=2/embedding=8/length=4/vocab=9/heads=2/kv_heads=1/feed_forward=8/tied=true/qk_norm=true/";
  for (const std::string& id : std::vector<std::string>{
           "fc/layers=2/nodes=8/input=4/output=3/fp16/adam/seed=7",
           "rnn/gru/layers=2/embedding=4/length=3/vocab=9/ranks=2", "resnet50/infer/int8", "densenet121",
           "squeezenet", "mobilenet/feed=serial", "retinanet", "transformer_base", transformer + "train",
           transformer + "prefill", transformer + "decode", llama + "train", llama + "prefill",
           llama + "decode", llama + "experts=4/active_experts=2/train",
           llama + "experts=4/active_experts=2/decode/w4a16"}) {
    const auto text_at = [&](int batch) {
      return format_graph(build_graph(Case::from_id(fmt::format("{}/batch={}", id, batch))));
    };
    EXPECT_TRUE(format_graph(build_graph(cases_of(text_at(2)).at(0))) == text_at(2)) << id;
    Json scaled = Json::parse(format_graph(build_graph(cases_of(text_at(2), "batch: 8").at(0))));
    Json built = Json::parse(text_at(8));
    // Two models start a tensor's part of a stream after that of another, which depends on the batch.
    for (Json* graph : {&scaled, &built}) {
      for (Json& tensor : (*graph)["tensors"]) tensor["fill"].erase("first");
    }
    EXPECT_EQ(Json::diff(scaled, built), Json::array()) << id;
  }
}

TEST_F(GraphFile, TheIdFollowsTheContentAndNotItsSpelling) {
  const Case spec = cases_of(example()).at(0);
  EXPECT_EQ(short_id(spec), "graph/digest=65041048130814/batch=32/train");  // results refer to this number
  EXPECT_EQ(Case::from_id(spec.id()), spec);
  EXPECT_EQ(count_work(build_graph(spec)).params, 256 * 64 + 10 * 256);
  Json edited = Json::parse(example());
  EXPECT_EQ(cases_of("\xEF\xBB\xBF" + edited.dump(8) + "\r\n").at(0), spec);
  edited["nodes"][1]["op"] = "relu";
  EXPECT_NE(cases_of(edited.dump()).at(0)[Key::digest], spec[Key::digest]);
  EXPECT_EQ(cases_of(example(), "mode: [train, infer, decode], precision: [fp32, bf16]").size(), 4);
}

TEST_F(GraphFile, AFaultIsNamedWithItsNodeOrTensor) {
  const Faults faults{
      {"/nodes/1/op", "tanh", "node 1: there is no op called 'tanh'"},
      {"/nodes/0/wieght", 1, "node 0: unknown field 'wieght'"},
      {"/nodes/0/weight", nullptr, "node 0: dense needs weight"},
      {"/nodes/0/weight", 99, "node 0 (dense): weight is tensor 99, but there are only"},
      {"/nodes/0/weight", 1.5, "node 0: weight cannot be '1.5'"},
      {"/nodes/0/weight", 4294967297, "node 0: weight cannot be"},
      {"/nodes/0/weight", "x", "node 0 (dense): weight must have the role parameter"},
      {"/nodes/0/weight", "w2", "node 0 (dense): w2 has shape [10, 256], expected [10, 64]"},
      {"/nodes/0/input", 5, "node 0 (dense): input is a, which no earlier node computes"},
      {"/nodes/0/input", "y", "node 0: input is 'y', which is the name of no tensor"},
      {"/nodes/0/activation", "gelu", "node 0: activation cannot be 'gelu'"},
      {"/nodes/0/prefill", true, "node 0 (dense): it needs the mode decode"},
      {"/nodes/2/input", "h", "tensor 5 (a): no node reads it"},
      {"/nodes/3/output", "h", "node 3 (softmax_loss): an earlier node also computes h"},
      {"/nodes/3/weight", 0, "node 3 (softmax_loss): weight must be from"},
      {"/nodes/1", Json::parse(R"({"op": "pool", "input": "h", "output": "a", "stride": 0})"),
       "node 1 (pool): stride must be from 1"},
      {"/nodes/1", Json::parse(R"({"op": "rms_norm", "input": "h", "scale": "w1", "output": "a"})"),
       "node 1 (rms_norm): w1 is already in use"},
      {"/tensors/0/shape/0", -1, "tensor 0 (x): a size must be from 1"},
      {"/tensors/0/shape", Json::array({32, 1, 1, 64}), "node 0 (dense): x is an image"},
      {"/tensors/1/fill", nullptr, "tensor 1: it needs a fill"},
      {"/tensors/1/fill/scal", 1, "tensor 1: unknown field 'scal'"},
      {"/tensors/3/fill/classes", 11, "node 3 (softmax_loss): labels has 11 classes"},
      {"/precision", "fp64", "precision cannot be 'fp64'"},
      {"/nodes", Json::array(), "it has no loss node"},
      {"/nodes", 3, "it needs a list called nodes"}};
  expect_refused(Json::parse(example()), faults);
  EXPECT_THAT(refusal(example().substr(0, 200)), HasSubstr("it is not JSON: parse error at line"));
  EXPECT_THAT(refusal(example(), "mode: decode"), HasSubstr("cannot run as decode"));
  EXPECT_THAT(refusal(example(), "layers: 2"), HasSubstr("graph takes no layers"));
}

TEST_F(GraphFile, HasExpertsAndNamesTheirFaults) {
  const Json original = Json::parse(R"({
    "tensors": [
      {"name": "x", "role": "input", "shape": [2, 5, 8], "fill": {"stream": 0, "scale": 0.5}},
      {"name": "r", "role": "parameter", "shape": [4, 8], "fill": {"stream": 2, "scale": 0.3}},
      {"name": "g", "role": "parameter", "shape": [24, 8], "fill": {"stream": 3, "scale": 0.3}},
      {"name": "d", "role": "parameter", "shape": [32, 3], "fill": {"stream": 4, "scale": 0.3}},
      {"name": "labels", "role": "indices", "shape": [2, 5], "fill": {"stream": 1, "classes": 8}}],
    "nodes": [
      {"op": "experts", "input": "x", "router": "r", "gate_and_up": "g", "down": "d", "active": 2, "output": "y"},
      {"op": "softmax_loss", "input": "y", "target": "labels", "weight": 0.1, "output": "loss"}]})");
  const Work work = count_work(build_graph(cases_of(original.dump(), "batch: 6, mode: infer").at(0)));
  EXPECT_EQ(work.params, 4 * 8 + 24 * 8 + 32 * 3);
  EXPECT_EQ(work.step_flops, 2 * 6 * 5 * (4 * 8 + 2 * 3 * 8 * 3));
  const Faults faults{
      {"/nodes/0/router", nullptr, "node 0: experts needs router"},
      {"/nodes/0/router", "x", "node 0 (experts): router must have the role parameter"},
      {"/nodes/0/down", "g", "node 0 (experts): g is already in use"},
      {"/nodes/0/residual", "r", "node 0 (experts): residual must have the role activation"},
      {"/nodes/0/active", 0, "node 0 (experts): active must be from 1"},
      {"/nodes/0/active", 5, "node 0 (experts): active_experts (5) must be at most experts (4)"},
      {"/nodes/0/layer", -1, "node 0 (experts): layer must be from 0"},
      {"/batch_axis", 1, "node 0 (experts): it needs a batch_axis of 0"},
      {"/tensors/0/shape", Json::array({10, 8}), "node 0 (experts): x has shape [10, 8], expected 3 axes"},
      {"/tensors/1/shape", Json::array({4}), "node 0 (experts): r has shape [4], expected [4, 8]"},
      {"/tensors/1/shape/0", 4097, "node 0 (experts): experts (4097) must be at most 4096"},
      {"/tensors/2/shape/0", 12, "node 0 (experts): g has shape [12, 8], expected [24, 8]"},
      {"/tensors/3/shape/0", 8, "node 0 (experts): d has shape [8, 3], expected [32, 3]"}};
  expect_refused(original, faults);
}

TEST_F(GraphFile, IsRefusedPastItsLimits) {
  EXPECT_THAT(refusal(std::string(1'000'000, '[')), HasSubstr("nested over the limit"));
  EXPECT_THAT(refusal(Json{{"tensors", std::vector<int>(200'001)}}.dump()),
              HasSubstr("over the limit of 200,000 tensors"));
  std::filesystem::resize_file(scratch.path() / "g.json", 65'000'000);
  EXPECT_THAT([&] { load_graph_file(scratch.path() / "g.json"); },
              ::testing::ThrowsMessage<InputError>(HasSubstr("64")));
}

/// Whatever replaces any one value, the graph is refused or can be counted.
TEST_F(GraphFile, SurvivesEveryWrongValue) {
  const Json original = Json::parse(
      format_graph(build_graph(Case::from_id("rnn/gru/layers=1/embedding=4/length=3/vocab=9/batch=2"))));
  const Json places = original.flatten();
  std::size_t refused = 0;
  for (const auto& [place, value] : places.items()) {
    for (const Json& wrong : Json::parse(R"([0, -1, 3, 9223372036854775807, "", [], null])")) {
      Json edited = original;
      edited[Json::json_pointer(place)] = wrong;
      refused += refusal(edited.dump()) != "accepted";
    }
  }
  EXPECT_GT(refused, 3 * places.size());
}

}  // namespace
}  // namespace dnnsweep::testing
