#include <gmock/gmock.h>

#include "backends/worker/json.hpp"
#include "models/family.hpp"
#include "models/graph/seeded.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Case make_case(std::string_view model, const std::map<Key, std::int64_t>& sizes,
               std::string_view mode = "infer") {
  Case spec;
  spec.set(Key::model, model);
  spec.set(Key::mode, mode);
  spec.set(Key::batch, 1);
  for (const auto& [key, size] : sizes) spec.set(key, size);
  return complete(spec);
}

Case small_fc(std::string_view mode) {
  return make_case(
      "fc", {{Key::layers, 1}, {Key::nodes, 4}, {Key::input, 3}, {Key::output, 2}, {Key::batch, 2}}, mode);
}

Case small_transformer(std::int64_t heads, std::string_view mode) {
  return make_case(
      "transformer",
      {{Key::layers, 2}, {Key::embedding, 8}, {Key::heads, heads}, {Key::length, 5}, {Key::vocab, 7}}, mode);
}

TEST(SeededData, BeginsWithTheDocumentedBits) {
  EXPECT_EQ(seeded_bits(42, 0, 0), 6492351);
  EXPECT_EQ(seeded_bits(42, 0, 1), 11961070);
  EXPECT_EQ(seeded_bits(42, 0, 2), 14526225);
}

TEST(SeededData, IsTheSameFromAnyStart) {
  const Tensor tensor{"weight", Role::parameter, {5, 7}, {.stream = 3, .scale = 1}};
  std::vector<float> all(35);
  std::vector<float> tail(12);
  fill_values(tensor, 9, 0, all);
  fill_values(tensor, 9, 23, tail);
  EXPECT_THAT(tail, ::testing::ElementsAreArray(std::span(all).subspan(23)));
  EXPECT_NE(all[0], all[1]);
}

TEST(Models, HaveThePublishedCounts) {
  const std::vector<std::tuple<std::string_view, std::int64_t, std::int64_t>> published{
      {"resnet50", 25'557'032, 4'089'184'256},
      {"densenet121", 7'978'856, 2'834'161'664},
      {"squeezenet", 1'248'424, 818'924'576},
      {"mobilenet", 4'231'976, 568'740'352},
      {"retinanet", 38'706'292, 91'651'097'600}};
  for (const auto& [model, params, multiply_adds] : published) {
    const Work work = count_work(build_graph(make_case(model, {})));
    EXPECT_EQ(work.params, params) << model;
    EXPECT_EQ(work.step_flops, 2 * multiply_adds) << model;
  }
  EXPECT_EQ(count_work(build_graph(make_case("transformer_base", {}))).params / 1'000'000, 61);
}

TEST(Models, TrainingTakesNoGradientOfTheInput) {
  EXPECT_EQ(count_work(build_graph(small_fc("infer"))).step_flops, 2 * 2 * (3 * 4 + 4 * 2));
  EXPECT_EQ(count_work(build_graph(small_fc("train"))).step_flops, 2 * 2 * (2 * 3 * 4 + 3 * 4 * 2));
}

TEST(Models, InferenceReadsAndWritesEachTensorOnce) {
  EXPECT_EQ(count_work(build_graph(small_fc("infer"))).step_bytes, 4 * ((6 + 12 + 4 + 8) + (8 + 8 + 2 + 4)));
}

TEST(Models, RefuseWhatCannotBeBuilt) {
  EXPECT_THAT([] { build_graph(small_transformer(3, "train")); },
              ThrowsMessage<ModelError>(HasSubstr("divide")));
  EXPECT_THAT([] { small_fc("decode"); }, ThrowsMessage<ModelError>(HasSubstr("decode")));
  EXPECT_THAT([] { make_case("fc", {{Key::layers, 1}}); }, ThrowsMessage<ModelError>(HasSubstr("nodes")));
  EXPECT_THROW(build_graph(make_case("squeezenet", {{Key::image, 6}})), ModelError);
  constexpr std::int64_t huge = 2'000'000'000;
  EXPECT_THROW(count_work(build_graph(make_case("fc", {{Key::layers, 9},
                                                       {Key::nodes, huge},
                                                       {Key::input, huge},
                                                       {Key::output, huge},
                                                       {Key::batch, huge}}))),
               ModelError);
}

TEST(Cases, AreParsedFromTheirIds) {
  for (const Case& spec : {small_fc("train"), small_transformer(2, "decode"), make_case("retinanet", {})}) {
    EXPECT_EQ(Case::from_id(spec.id()), spec) << spec.id();
  }
}

TEST(Cases, IgnoreTrainingKeysOutsideTraining) {
  for (const std::string_view mode : {"infer", "train"}) {
    Case with_adam = small_fc(mode);
    with_adam.set(Key::optimizer, "adam");
    EXPECT_EQ(with_adam.id() == small_fc(mode).id(), mode == "infer");
  }
}

TEST(Graphs, SurviveAProtocolRoundTrip) {
  for (const Case& spec :
       {small_transformer(2, "decode"), make_case("retinanet", {}, "train"), make_case("densenet121", {})}) {
    const Graph sent = build_graph(spec);
    const auto received = Json::parse(to_line(sent)).get<Graph>();
    EXPECT_EQ(to_line(received), to_line(sent));
    EXPECT_EQ(count_work(received).step_bytes, count_work(sent).step_bytes);
  }
}

}  // namespace
}  // namespace dnnsweep
