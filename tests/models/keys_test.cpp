// The table of keys, and the ids and checks that follow from it.
#include <gmock/gmock.h>

#include "models/buildable.hpp"
#include "models/family.hpp"

namespace dnnsweep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Keys, ReleasedKeysKeepTheirRelativeOrder) {
  const auto released = name_list("model", "layers", "nodes", "input", "output", "block", "blocks", "filters",
                                  "image", "cell", "embedding", "length", "vocab", "heads", "batch", "mode",
                                  "precision", "optimizer", "learning_rate", "seed");
  for (std::size_t i = 1; i < released.size(); ++i)
    EXPECT_LT(from_name<Key>(released[i - 1]).value(), from_name<Key>(released[i]).value()) << released[i];
}

TEST(Keys, EveryKeyStoresAValueOfItsType) {
  for (const Key key : all_keys) {
    const ValueType& type = key_info(key).type;
    Value value = type.max;
    if (type.kind == ValueType::Kind::real) value = 0.1;
    if (type.kind == ValueType::Kind::text) value = "width:64";
    if (type.choices) value = key == Key::mode ? "infer" : choices(key).back();
    Case spec;
    spec.set(key, value);
    EXPECT_EQ(spec.get(key), value) << name_of(key);
    EXPECT_NE(spec, Case()) << name_of(key);
    EXPECT_THAT([&] { spec.set(key, std::int64_t{-1}); },
                ThrowsMessage<ModelError>(HasSubstr(std::string(name_of(key)) + " must be")));
    spec.set(key, {});
    EXPECT_EQ(spec, Case()) << name_of(key);
  }
}

TEST(Keys, ABooleanTakesTheYamlWords) {
  constexpr KeyInfo tied{"tied", ValueType::boolean(), KeyRole::hyperparameter, IdForm::named,
                         DefaultIn::no_id};
  EXPECT_THAT(tied.type.choices(), ElementsAre("false", "true"));
  for (const char* word : {"true", "yes", "on"}) EXPECT_EQ(to_text(checked_value(tied, word)), "true");
  for (const char* word : {"false", "no", "off"}) EXPECT_EQ(to_text(checked_value(tied, word)), "false");
  EXPECT_THAT([&] { checked_value(tied, "maybe"); },
              ThrowsMessage<ModelError>(HasSubstr("tied must be one of false, true, not 'maybe'")));
}

TEST(Keys, IdsHaveTheReleasedForm) {
  const std::string start = "rnn/layers=1/rnn/embedding=8/length=4/vocab=9/batch=2/train";
  const Case spec = Case::from_id(start);
  EXPECT_EQ(spec.id(), start + "/fp32/rmsprop/learning_rate=0.001/seed=42");
  EXPECT_EQ(short_id(spec), start);
  EXPECT_EQ(short_id(Case::from_id(start + "/bf16/seed=7")), start + "/bf16/seed=7");
  EXPECT_EQ(short_id(Case::from_id("resnet50/batch=1/infer")),
            "resnet50/output=1000/image=224/batch=1/infer");
  EXPECT_THROW(Case::from_id(start + "/infer"), ModelError);
}

TEST(Keys, EqualCasesHaveEqualHashes) {
  const Case spec = Case::from_id("resnet50/batch=1/infer");
  Case with_adam = spec;
  with_adam.set(Key::optimizer, "adam");
  EXPECT_EQ(with_adam, spec);
  EXPECT_EQ(with_adam.hash(), spec.hash());
}

TEST(Conflicts, NameTheKeyThatTheModelRejects) {
  const std::string transformer = "transformer/layers=1/embedding=8/length=4/vocab=9/batch=1/heads=";
  EXPECT_EQ(find_conflict(Case::from_id(transformer + "2")), std::nullopt);
  EXPECT_EQ(find_conflict(Case::from_id(transformer + "3")), Key::heads);
  Case spec = Case::from_id("squeezenet/image=6/batch=1");
  EXPECT_EQ(find_conflict(spec), Key::image);
  spec.set(Key::mode, "decode");
  EXPECT_EQ(find_conflict(spec), Key::mode);
}

TEST(Hyperparameters, AreDescribedWithTheirChoicesAndDefaults) {
  EXPECT_EQ((Hyperparameter{Key::image, "a side", 224}.description()), "a side (default 224)");
  EXPECT_EQ((Hyperparameter{Key::cell, "a cell"}.description()), "a cell: rnn, lstm, gru");
}

}  // namespace
}  // namespace dnnsweep
