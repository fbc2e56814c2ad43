// The quantised precisions on whole models: golden cases, kernels, memory and ceilings.
#include <gmock/gmock.h>

#include "backends/onednn/elements.hpp"
#include "models/family.hpp"
#include "models/graph/work.hpp"
#include "suite/results/columns.hpp"
#include "tests/backends/subject.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

Loaded load(Subject& subject, const std::string& id) {
  return subject.worker().load(build_graph(Case::from_id(id)));
}

std::string llama(const std::string& rest) {
  return "llama/layers=8/embedding=512/heads=8/kv_heads=2/feed_forward=2048/vocab=512/length=40/" + rest;
}

TEST(Quantised, GoldenCasesAgreeAlsoOnAvx2) {
  for (const std::string variables : {"", "ONEDNN_MAX_CPU_ISA=AVX2 "}) {
    const Outcome outcome =
        Scratch().run(variables + "dnnsweep check --backend onednn --precision int8,w8a16,w4a16");
    EXPECT_THAT(outcome.out, HasSubstr("26 passed, 0 failed, 2 skipped")) << variables;
    EXPECT_THAT(outcome.out, HasSubstr("unsupported: int8 is not defined for recurrent cells"));
  }
}

TEST(Quantised, ModelsRunOnNoReferenceKernel) {
  for (const char* name : {"onednn", "onednn_avx2"}) {
    Subject subject(name);
    for (const std::string& id : {llama("batch=1/decode/int8"), llama("batch=1/prefill/int8"),
                                  llama("batch=1/prefill/w4a16"), std::string("resnet50/batch=1/infer/int8")})
      EXPECT_THAT(load(subject, id).kernels, Each(Not(HasSubstr("ref:")))) << id << " on " << name;
  }
}

TEST(Quantised, OurOwnMatmulIsNamedWhereItRuns) {
  Subject subject("onednn");
  const auto names_it = Contains(HasSubstr("dnnsweep's own weight-only kernel"));
  EXPECT_THAT(load(subject, llama("batch=8/decode/w8a16")).notes, names_it);
  EXPECT_THAT(load(subject, llama("batch=9/decode/w8a16")).notes, Not(names_it));
  EXPECT_THAT(load(subject, llama("batch=1/decode/int8")).notes, Not(names_it));
}

TEST(Quantised, AConvolutionWritesEightBitsForTheNext) {
  Subject subject("onednn");
  // The input of each of the 16 blocks, and that of the last layer.
  EXPECT_EQ(std::ranges::count(load(subject, "resnet50/batch=1/infer/int8").kernels, "dnnsweep:quantise"),
            17);
}

TEST(Quantised, WeightsNeverAllExistAsFloats) {
  Subject subject("onednn");
  for (const std::string precision : {"int8", "w8a16", "w4a16"}) {
    Graph graph = build_graph(Case::from_id(llama("batch=1/decode/" + precision)));
    graph.unquantised = subject.worker().description().unquantised;
    const Work work = count_work(graph);
    const std::int64_t bytes =
        subject.worker().load(graph, {.host_memory_bytes = work.params * 3 / 2}).memory_bytes.value();
    EXPECT_GE(bytes, work.least_memory_bytes) << precision;
    EXPECT_LT(bytes, work.least_memory_bytes * 5 / 4) << precision;
  }
}

TEST(Quantised, StepBytesCountTheCacheAsItIsStored) {
  const Outcome outcome = Scratch().run(
      "ONEDNN_MAX_CPU_ISA=AVX2 dnnsweep run --backend onednn --threads 1 --set rounds=1 --set warmup=0 -o - "
      "--case llama/layers=2/embedding=64/heads=4/feed_forward=64/vocab=64/length=2048/batch=8/decode/w8a16");
  const Row row = parse_results("the rows", outcome.out).at(0);
  const std::int64_t cache_bytes = 2 * 2 * 8 * 2048 * 64 * std::int64_t{sizeof(float)};
  EXPECT_GT(row.step_bytes, cache_bytes);
  EXPECT_LT(row.step_bytes, cache_bytes * 21 / 20);
  EXPECT_GT(row.memory_bytes, cache_bytes);
}

TEST(Quantised, InfoGivesEachPrecisionAndTheReasons) {
  const Outcome outcome = Scratch().run("ONEDNN_MAX_CPU_ISA=AVX2 dnnsweep info --backend onednn");
  EXPECT_THAT(outcome.out,
              ::testing::ContainsRegex("fp32 +tf32 +bf16 +fp16 +int8 +fp8 +w8a16 +w4a16 +notes\n[- ]+\n"
                                       "onednn +yes +no +no +no +yes +no +yes +yes +\\[1]\n"));
  EXPECT_THAT(outcome.out, HasSubstr("fp8 needs AVX10.2 with AMX"));
}

TEST(Elements, OfEightBitsSaturateAndRoundToEven) {
  const auto stored = []<class T>(T element, float x) {
    onednn::store(element, x);
    return static_cast<int>(element);
  };
  for (const auto& [x, integer] : {std::pair(0.5F, 0), {1.5F, 2}, {-2.5F, -2}, {127.6F, 127}, {-1e9F, -128}})
    EXPECT_EQ(stored(std::int8_t{}, x), integer) << x;
  for (const auto& [x, bits] : {std::pair(0x1p-10F, 0),
                                {0x3p-10F, 2},
                                {0x1p-6F, 8},
                                {17.F, 0x58},
                                {19.F, 0x5A},
                                {448.F, 0x7E},
                                {-1e9F, 0xFE}})
    EXPECT_EQ(stored(onednn::E4m3{}, x), bits) << x;
}

}  // namespace
}  // namespace dnnsweep::testing
