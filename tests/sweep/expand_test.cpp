// Which cases a sweep gives, and the presets.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "models/family.hpp"
#include "models/graph/work.hpp"
#include "suite/io/input_error.hpp"
#include "suite/sweep/presets.hpp"
#include "suite/sweep/shuffle.hpp"
#include "tests/sweep/configs.hpp"

namespace dnnsweep {
namespace {

using testing::config_of;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::ids_of;
using ::testing::ThrowsMessage;

using Ids = std::vector<std::string>;

bool is_subsequence(const Ids& part, const Ids& all) {
  auto next = part.begin();
  for (const std::string& id : all) {
    if (next != part.end() && *next == id) ++next;
  }
  return next == part.end();
}

/// A random Transformer sweep, with its cases computed by a naive reference.
class RandomSweep {
 public:
  explicit RandomSweep(unsigned seed) : random_(seed) {
    Case first;
    first.set(Key::model, std::string_view("transformer"));
    cases_ = {first};
    for (const Key key : {Key::layers, Key::embedding, Key::length, Key::vocab, Key::heads, Key::batch}) {
      add_numbers(key);
    }
    add_words(Key::mode);
    add_words(Key::optimizer);
    const Case victim = cases_[below(std::ssize(cases_))];
    entries_.push_back(fmt::format("exclude: [{{layers: {}, batch: {{from: {}, to: 99, step: 2}}}}]",
                                   victim[Key::layers], victim[Key::batch]));
    std::erase_if(cases_, [&](const Case& spec) {
      const std::int64_t above = spec[Key::batch] - victim[Key::batch];
      return spec[Key::embedding] % spec[Key::heads] != 0 ||
             (spec[Key::layers] == victim[Key::layers] && above >= 0 && above % 2 == 0);
    });
    std::ranges::shuffle(entries_, random_);
  }

  std::string yaml() const { return fmt::format("sweeps: [{{{}}}]", fmt::join(entries_, ", ")); }

  Ids ids() const {
    Ids ids;
    std::set<std::string> seen;
    for (const Case& spec : cases_) {
      if (seen.insert(spec.id()).second) ids.push_back(spec.id());
    }
    return ids;
  }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  void cross(Key key, const std::vector<Value>& values, std::string text) {
    std::vector<Case> crossed;
    Ids words;
    for (Case spec : cases_) {
      for (const Value& value : values) {
        spec.set(key, value);
        crossed.push_back(spec);
      }
    }
    cases_ = std::move(crossed);
    std::ranges::transform(values, std::back_inserter(words), to_text);
    if (text.empty()) text = fmt::format("[{}]", fmt::join(words, ", "));
    entries_.push_back(fmt::format("{}: {}", name_of(key), text));
  }

  void add_numbers(Key key) {
    const std::int64_t from = 1 + below(4);
    const std::int64_t to = from + below(6);
    const std::int64_t by = 2 + below(2);
    const std::int64_t form = below(4);
    if (form == 0) return cross(key, {from}, fmt::to_string(from));
    if (form == 1) return cross(key, {to, from}, "");
    std::vector<Value> values;
    for (std::int64_t value = from; value <= to; value = form == 2 ? value + by : value * by) {
      values.emplace_back(value);
    }
    cross(key, values,
          fmt::format("{{from: {}, to: {}, {}: {}}}", from, to, form == 2 ? "step" : "times", by));
  }

  void add_words(Key key) {
    const auto words = choices(key);
    cross(key, {words[below(std::ssize(words))], words[below(std::ssize(words))]}, "");
  }

  std::mt19937 random_;
  Ids entries_{"model: transformer"};
  std::vector<Case> cases_;
};

TEST(Expand, RandomSweepsAreTheirCrossProducts) {
  int with_cases = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    const RandomSweep sweep(seed);
    SCOPED_TRACE(sweep.yaml());
    const Ids all = sweep.ids();
    if (all.empty()) {
      EXPECT_THROW(config_of(sweep.yaml()), InputError);
      continue;
    }
    ++with_cases;
    ASSERT_EQ(ids_of(config_of(sweep.yaml())), all);
    Ids drawn = ids_of(config_of(sweep.yaml(), {"sample=7"}));
    std::ranges::sort(drawn);
    EXPECT_EQ(std::ranges::adjacent_find(drawn), drawn.end());
    EXPECT_EQ(drawn.size(), std::min<std::size_t>(7, all.size()));
    for (const std::string& id : drawn) EXPECT_EQ(std::ranges::count(all, id), 1);
  }
  EXPECT_GT(with_cases, 50);
}

TEST(Expand, ACaseThatAppearsTwiceRunsOnce) {
  const Config config = config_of(R"(
sweeps:
  - {model: resnet50, batch: 1, mode: infer, optimizer: [sgd, adam], learning_rate: [0.1, 1]}
  - {model: resnet50, batch: [2, 1], mode: infer, image: 224, seed: 42}
)");
  EXPECT_THAT(ids_of(config), ElementsAre("resnet50/output=1000/image=224/batch=1/infer/fp32/seed=42",
                                          "resnet50/output=1000/image=224/batch=2/infer/fp32/seed=42"));
}

TEST(Expand, HeadsThatDoNotDivideAreRefusedAloneAndCountedInAGrid) {
  const std::string yaml =
      "sweeps:\n- {model: transformer, layers: 1, embedding: 10, heads: 3, length: 4, vocab: 5, batch: 1}";
  EXPECT_THAT([&] { config_of(yaml); },
              ThrowsMessage<InputError>(HasSubstr("my.yaml:2: heads (3) must divide embedding (10)")));
  const Config grid = config_of(yaml, {"heads={from: 1, to: 5}"});
  EXPECT_EQ(grid.cases.size(), 3U);
  EXPECT_THAT(grid.notes, ElementsAre(HasSubstr("my.yaml:2: left out 2 cases")));
}

TEST(Expand, ImagesAreLeftOutExactlyWhereNoModelBuilds) {
  for (const std::string model : {"squeezenet", "densenet121"}) {
    const Config config = config_of("sweeps: {batch: 1, image: {from: 1, to: 40}, model: " + model + "}");
    for (const Case& spec : config.cases) EXPECT_NO_THROW(build_graph(spec));
    Case smaller = config.cases.front();
    smaller.set(Key::image, smaller[Key::image] - 1);
    EXPECT_THROW(build_graph(smaller), ModelError);
    EXPECT_THAT(config.notes, ElementsAre(HasSubstr("the image is too small")));
  }
}

TEST(Sample, IsSeededEvenAndGrowsWithoutLosingCases) {
  const Config many = load_config("paradnn-fc", {"sample=900"});
  const Ids few = ids_of(load_config("paradnn-fc", {"sample=50"}));
  EXPECT_TRUE(is_subsequence(few, ids_of(many)));
  EXPECT_TRUE(is_subsequence(few, ids_of(load_config("paradnn-fc"))));
  EXPECT_NE(few, ids_of(load_config("paradnn-fc", {"sample=50", "sample_seed=1"})));
  std::map<std::int64_t, int> by_batch;
  for (const Case& spec : many.cases) ++by_batch[spec[Key::batch]];
  ASSERT_EQ(by_batch.size(), 9U);
  for (const auto& [batch, count] : by_batch)
    EXPECT_NEAR(count, 100, 36) << batch;  // four standard deviations
}

TEST(Sample, DrawsFromAGridFarOverTheLimit) {
  EXPECT_EQ(load_config("paradnn-fc", {"sample=5", "seed={from: 0, to: 1e12}"}).cases.size(), 5U);
}

TEST(Sample, TheShuffleIsAPermutation) {
  for (const std::int64_t size : {1, 2, 3, 16, 17, 1000}) {
    std::vector<std::int64_t> places(size);
    std::iota(places.begin(), places.end(), 0);
    std::vector<std::int64_t> numbers = places;
    for (std::int64_t& number : numbers) number = shuffled(number, size, 3);
    std::ranges::sort(numbers);
    EXPECT_EQ(numbers, places);
  }
}

TEST(Expand, BatchPerRankIsMultipliedByTheRanks) {
  const testing::Scratch scratch;
  const auto batches = [&](const std::string& keys) {
    std::vector<std::int64_t> all;
    const std::string text = "sweeps: [{model: fc, layers: 1, nodes: 2, input: 2, output: 2, " + keys + "}]";
    for (const Case& spec : load_config(scratch.write("c.yaml", text)).cases) all.push_back(spec[Key::batch]);
    return all;
  };
  EXPECT_THAT(batches("batch_per_rank: 3, ranks: [1, 2, 4]"), ElementsAre(3, 6, 12));
  EXPECT_THAT(batches("batch: 6, ranks: [1, 2, 4]"), ElementsAre(6, 6));
  EXPECT_THAT(batches("batch_per_rank: 3, ranks: [1, 2], mode: infer"), ElementsAre(3));
  EXPECT_THROW(batches("batch: 2, batch_per_rank: 3"), InputError);
}

TEST(Presets, AreTheFilesInConfigs) {
  for (const Preset& preset : presets()) {
    const std::string name(preset.name);
    EXPECT_EQ(preset.text, testing::read_file(testing::source_dir() / "configs" / (name + ".yaml")));
    EXPECT_TRUE(preset.description().ends_with('.')) << name;
    const Config config = load_config(name);
    EXPECT_EQ(config.name, name);
    EXPECT_THAT(config.notes, ElementsAre()) << name;
  }
  EXPECT_THAT([] { load_config("nighlty"); },
              ThrowsMessage<InputError>(HasSubstr("did you mean 'nightly'?")));
}

TEST(Presets, ParaDnnsGridsHaveThePapersCountsAndContainTheCpuSubset) {
  std::set<std::string> full;
  for (const auto& [name, count] :
       {std::pair{"paradnn-fc", 9720U}, {"paradnn-cnn", 2160U}, {"paradnn-rnn", 2160U}}) {
    const Ids ids = ids_of(load_config(name));
    EXPECT_EQ(ids.size(), count);
    full.insert(ids.begin(), ids.end());
  }
  for (const std::string& id : ids_of(load_config("paradnn-cpu"))) EXPECT_TRUE(full.contains(id)) << id;
}

TEST(Presets, DefaultAndNightlyCoverEveryFamily) {
  for (const char* name : {"default", "nightly"}) {
    const std::string ids = fmt::format("\n{}", fmt::join(ids_of(load_config(name)), "\n"));
    for (const char* part : {"\nfc/", "/residual/", "/bottleneck/", "/rnn/", "/lstm/", "/gru/",
                             "\ntransformer/", "/train/", "/infer/"}) {
      EXPECT_NE(ids.find(part), std::string::npos) << name << " lacks " << part;
    }
  }
}

TEST(Presets, DecodingIntensityIsAboutTheBatch) {
  double previous = 0;
  for (const Case& spec : load_config("decode").cases) {
    const double intensity = count_work(build_graph(spec)).intensity();
    const auto batch = static_cast<double>(spec[Key::batch]);
    EXPECT_GT(intensity, 1.4 * previous);
    EXPECT_NEAR(intensity / batch, 1, batch <= 16 ? 0.1 : 0.55) << spec.id();
    previous = intensity;
  }
}

}  // namespace
}  // namespace dnnsweep
