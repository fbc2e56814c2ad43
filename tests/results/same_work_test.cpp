// The rules for a mismatch, and how `run` and `check` handle a wrong checksum.
#include "suite/results/same_work.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/results/rows.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Row trained(std::string_view precision = "fp32") {
  Row row = measured_row(64);
  row.spec.set(Key::precision, precision);
  row.id = row.spec.id();
  row.loss = 2;
  row.grad_norm = 3;
  row.loss_after = 1.99;
  row.checksum.assign(checksum_size, 1);
  return row;
}

/// Whether a row that has `value` is a mismatch with a correct one in fp32. The order of the sides must not
/// matter.
template <class Member, class Value>
bool is_mismatch(Member member, const Value& value, std::string_view precision = "fp32") {
  Row row = trained(precision);
  row.*member = value;
  EXPECT_EQ(check_work(trained(), row).mismatch, check_work(row, trained()).mismatch);
  return check_work(trained(), row).mismatch;
}

Checksum all(double value) { return Checksum(checksum_size, value); }

Row inferred(std::string_view precision, double checksum, double loss = 2) {
  Row row = trained();
  row.spec.set(Key::mode, "infer");
  row.spec.set(Key::precision, precision);
  row.id = row.spec.id();
  row.loss = loss;
  row.grad_norm = row.loss_after = std::nullopt;
  row.checksum = all(checksum);
  return row;
}

TEST(QuantisedRows, OfOneWeightOnlyPrecisionAreJudgedAsSixteenBits) {
  for (const char* precision : {"w8a16", "w4a16"}) {
    EXPECT_FALSE(check_work(inferred(precision, 1), inferred(precision, 0.71)).mismatch);
    EXPECT_TRUE(check_work(inferred(precision, 1), inferred(precision, 0.69)).mismatch);
    EXPECT_TRUE(check_work(inferred(precision, 1), inferred(precision, 1, 2.2)).mismatch);
    EXPECT_FALSE(check_work(inferred(precision, 1), inferred(precision, 1)).unverified);
  }
}

constexpr std::array quantised_pairs{std::pair("int8", "int8"), std::pair("fp8", "fp8"),
                                     std::pair("w8a16", "w4a16"), std::pair("bf16", "w8a16"),
                                     std::pair("int8", "fp32")};

/// With its output layer, it has one more quantised layer.
Row with_layers(Row row, std::int64_t layers) {
  row.spec.set(Key::layers, layers);
  row.id = row.spec.id();
  return row;
}

TEST(QuantisedRows, AreOtherwiseAMismatchOnlyWithUnrelatedLogits) {
  for (const auto& [a, b] : quantised_pairs) {
    SCOPED_TRACE(std::string(a) + " and " + b);
    const Row row = with_layers(inferred(a, 1), 63);
    const WorkCheck near = check_work(row, with_layers(inferred(b, 0.11, 5), 63));
    EXPECT_FALSE(near.mismatch || near.unverified);
    EXPECT_TRUE(check_work(row, with_layers(inferred(b, 0.09), 63)).mismatch);
  }
}

TEST(QuantisedRows, OfOver64LayersAreUnverifiedAndJudgedByTheirCountsAndByZeros) {
  for (const auto& [a, b] : quantised_pairs) {
    SCOPED_TRACE(std::string(a) + " and " + b);
    const Row row = with_layers(inferred(a, 1), 64), zeros = with_layers(inferred(a, 0), 64);
    Row other = with_layers(inferred(b, -1, 5), 64);
    EXPECT_FALSE(check_work(row, other).mismatch);
    EXPECT_TRUE(check_work(row, other).unverified);
    EXPECT_TRUE(check_work(zeros, other).mismatch);
    EXPECT_TRUE(check_work(other, zeros).mismatch);
    other.step_flops = *other.step_flops + 1;
    EXPECT_TRUE(check_work(row, other).mismatch);
  }
}

TEST(QuantisedRows, AreMarkedAsUnverifiedInEveryOutput) {
  const Scratch scratch;
  const std::string run =
      "FAKE_CHECKSUM=1 dnnsweep run --case fc/layers=64/nodes=4/input=3/output=2/batch=2/infer/int8 "
      "--set rounds=2 --set warmup=0 --set sample_time=0 ";
  ASSERT_EQ(scratch
                .run(run + "--backend a=fake-worker -o a.csv && " + run +
                     "--backend a=fake-worker -o c.csv && " + run + "--backend b=fake-worker -o b.csv")
                .status,
            0);
  for (const std::string file : {"out.csv", "out.txt", "out.md", "out.xml", "out.json"}) {
    scratch.run("dnnsweep compare a.csv b.csv -o " + file);
    EXPECT_THAT(scratch.read(file), HasSubstr("unverified")) << file;
  }
  EXPECT_THAT(scratch.run("dnnsweep compare a.csv b.csv").out, HasSubstr("Unverified: 1 case"));
  EXPECT_THAT(scratch.run("dnnsweep compare --fleet a.csv c.csv").out, HasSubstr("1 case unverified"));
  scratch.run("dnnsweep report a.csv b.csv -o report.html --data data");
  EXPECT_THAT(scratch.read("data/speedups.csv"), HasSubstr(",unverified"));
  EXPECT_THAT(scratch.read("report.html"), HasSubstr("Unverified: 1 speedup"));
}

TEST(Checksum, HasTheDistanceOfItsDefinition) {
  Checksum a = all(0), b = all(0);
  EXPECT_EQ(checksum_distance(a, b), 0);
  a[0] = 3;
  EXPECT_EQ(checksum_distance(a, b), 1);
  b[15] = 4;
  EXPECT_DOUBLE_EQ(checksum_distance(a, b), 1.25);
  EXPECT_DOUBLE_EQ(checksum_distance(all(1e300), all(-1e300)), 2);
  EXPECT_TRUE(std::isnan(checksum_distance(a, all(NAN))));
  EXPECT_TRUE(std::isnan(checksum_distance(a, {1, 2})));
}

TEST(Checksum, IsWrittenAsPlainNumbersEvenIfTheFirstIsNegative) {
  Row row = trained();
  row.checksum[0] = -0.5;
  EXPECT_THAT(result_line(row), HasSubstr(",-0.5 1 1 "));
  EXPECT_EQ(parse_results("file", format_results({&row, 1})).at(0).checksum, row.checksum);
}

TEST(Mismatch, OfChecksumsIsJudgedAtTheLooserPrecision) {
  EXPECT_FALSE(is_mismatch(&Row::checksum, all(0.9991)));
  EXPECT_TRUE(is_mismatch(&Row::checksum, all(0.9989)));
  for (const char* precision : {"tf32", "bf16", "fp16"}) {
    EXPECT_FALSE(is_mismatch(&Row::checksum, all(0.71), precision));
    EXPECT_TRUE(is_mismatch(&Row::checksum, all(0.69), precision));
  }
}

TEST(Mismatch, OfTheLoss) {
  EXPECT_FALSE(is_mismatch(&Row::loss, 2.00019));
  EXPECT_TRUE(is_mismatch(&Row::loss, 2.00021));
  EXPECT_FALSE(is_mismatch(&Row::loss, 2.1, "bf16"));
  EXPECT_TRUE(is_mismatch(&Row::loss, 2.11, "bf16"));
}

TEST(Mismatch, OfAGradientNormThatIsOffByMoreThanAFactorOfTwo) {
  for (const double norm : {1.51, 5.99}) EXPECT_FALSE(is_mismatch(&Row::grad_norm, norm));
  for (const double norm : {0.0, 1.49, 6.01}) EXPECT_TRUE(is_mismatch(&Row::grad_norm, norm, "bf16"));
}

TEST(Mismatch, OfALossThatDoesNotDropWhereTheOtherClearlyDoes) {
  EXPECT_FALSE(is_mismatch(&Row::loss_after, 1.9999));
  for (const double after : {2 - 2e-7, 2.0, 2.01}) EXPECT_TRUE(is_mismatch(&Row::loss_after, after));
  Row slight = trained(), none = trained();
  slight.loss_after = 1.9981;
  none.loss_after = 2;
  EXPECT_FALSE(check_work(slight, none).mismatch);
}

TEST(Mismatch, IgnoresTheDropOfAMixtureWhoseExamplesAreRotatedDifferently) {
  const auto mismatch = [](const std::string& model, const std::string& learning, const std::string& stuck) {
    const auto row = [&](const std::string& keys, double loss_after) {
      Row made = trained();
      made.spec = Case::from_id(model + "/batch=4/" + keys);
      made.id = made.spec.id();
      made.loss_after = loss_after;
      return made;
    };
    return check_work(row(learning, 1.9), row(stuck, 2.1)).mismatch;
  };
  const std::string dense = "llama/layers=1/embedding=8/heads=2/feed_forward=8/vocab=9/length=2";
  const std::string mixture = dense + "/experts=4/active_experts=2";
  const std::string unknown_graph = "graph/digest=1";  // which may hold a mixture
  for (const std::string& model : {mixture, unknown_graph}) {
    EXPECT_FALSE(mismatch(model, "feed=device", "feed=serial")) << model;
    EXPECT_FALSE(mismatch(model, "feed=serial", "feed=serial/ranks=2")) << model;
    EXPECT_TRUE(mismatch(model, "feed=serial", "feed=overlapped")) << model;
    EXPECT_TRUE(mismatch(model, "ranks=1", "ranks=2")) << model;
  }
  EXPECT_TRUE(mismatch(dense, "feed=device", "feed=serial"));
}

TEST(Mismatch, IsJudgedByTheRestWhereASideHasNoChecksum) {
  Row old = trained();
  EXPECT_FALSE(check_work(old, trained()).unverified);
  old.checksum.clear();
  EXPECT_TRUE(check_work(old, trained()).unverified);
  EXPECT_FALSE(check_work(old, trained()).mismatch);
  old.grad_norm = 0;
  EXPECT_TRUE(check_work(old, trained()).mismatch);
}

TEST(Mismatch, IgnoresTheFingerprintOfOtherData) {
  Row other = trained();
  other.spec.set(Key::seed, std::int64_t{7});
  other.id = other.spec.id();
  other.checksum = all(-1);
  EXPECT_FALSE(check_work(trained(), other).mismatch);
}

TEST(Mismatch, BetweenTwoBackendsFailsTheRunAndIsInBothRows) {
  const Scratch folder;
  permissions(folder.write("wrong.sh", "#!/bin/sh\nFAKE_CHECKSUM=-1 exec fake-worker\n"),
              std::filesystem::perms::owner_all);
  const std::string run =
      "FAKE_CHECKSUM=1 dnnsweep run --case fc/layers=1/nodes=8/input=8/output=8/batch=2 --set rounds=1 "
      "--set warmup=1ms --set sample_time=1ms --threads 1 --backend a=fake-worker ";
  ASSERT_EQ(folder.run(run + "-o resumed.csv").status, 0);
  // The second --resume measures nothing.
  for (const auto& [output, file] : {std::pair("new.csv", "new.csv"),
                                     {"- >piped.csv", "piped.csv"},
                                     {"resumed.csv --resume", "resumed.csv"},
                                     {"resumed.csv --resume", "resumed.csv"}}) {
    SCOPED_TRACE(output);
    const Outcome outcome = folder.run(run + "--backend b=./wrong.sh -o " + output);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("checksum 2 apart"));
    const std::vector<Row> rows = read_results(folder.path() / file);
    ASSERT_EQ(rows.size(), 2);
    EXPECT_THAT(rows[0].message, HasSubstr("mismatch with b (1 thread): checksum 2 apart"));
    EXPECT_THAT(rows[1].message, HasSubstr("mismatch with a (1 thread): checksum 2 apart"));
  }
  const Outcome agreeing = folder.run(run + "--backend b=fake-worker -o -");
  EXPECT_EQ(agreeing.status, 0);
  EXPECT_THAT(agreeing.out + agreeing.err, Not(HasSubstr("mismatch")));
}

TEST(Mismatch, WithTheGoldenChecksumFailsCheckAlthoughTheLossAgrees) {
  const Scratch folder;
  const std::string check =
      "FAKE_LOSS=7.43407692 dnnsweep check --backend fake=fake-worker --precision bf16 "
      "--case fc/layers=4/nodes=128/input=2000/output=1000/batch=1/infer";
  const Outcome zeros = folder.run("FAKE_CHECKSUM=0 " + check);
  EXPECT_EQ(zeros.status, 1);
  EXPECT_THAT(zeros.out, HasSubstr("the checksum is 1 from the golden one, where 0.2 is allowed"));
  const Outcome without = folder.run(check);
  EXPECT_EQ(without.status, 0);
  EXPECT_THAT(without.out, HasSubstr("fake gives no checksum"));
}

}  // namespace
}  // namespace dnnsweep::testing
