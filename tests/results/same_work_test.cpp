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
    EXPECT_FALSE(check_work(inferred(precision, 1), inferred(precision, 1)).counts_only);
  }
}

TEST(QuantisedRows, AreOtherwiseJudgedByTheirCountsAndByZeros) {
  for (const auto& [a, b] :
       {std::pair("int8", "int8"), {"fp8", "fp8"}, {"w8a16", "w4a16"}, {"bf16", "w8a16"}, {"int8", "fp32"}}) {
    SCOPED_TRACE(std::string(a) + " and " + b);
    Row other = inferred(b, -1, 5);
    EXPECT_FALSE(check_work(inferred(a, 1), other).mismatch);
    EXPECT_TRUE(check_work(inferred(a, 1), other).counts_only);
    EXPECT_TRUE(check_work(inferred(a, 0), other).mismatch);
    EXPECT_TRUE(check_work(other, inferred(a, 0)).mismatch);
    other.step_flops = *other.step_flops + 1;
    EXPECT_TRUE(check_work(inferred(a, 1), other).mismatch);
  }
}

TEST(QuantisedRows, AreNamedByCompareAndReport) {
  const Scratch scratch;
  const std::string run =
      "FAKE_CHECKSUM=1 dnnsweep run --case fc/layers=1/nodes=4/input=3/output=2/batch=2/infer/int8 "
      "--set rounds=2 --set warmup=0 --set sample_time=0 ";
  const Outcome outcome = scratch.run(run + "--backend a=fake-worker -o a.csv && " + run +
                                      "--backend b=fake-worker -o b.csv && dnnsweep compare a.csv b.csv && "
                                      "dnnsweep report a.csv b.csv -o report.html");
  EXPECT_THAT(outcome.out, HasSubstr("as a side is quantised: 1 case")) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("In 1 speedup a side is quantised"));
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

TEST(Mismatch, IsJudgedByTheRestWhereASideHasNoChecksum) {
  Row old = trained();
  EXPECT_FALSE(check_work(old, trained()).lacks_checksum);
  old.checksum.clear();
  EXPECT_TRUE(check_work(old, trained()).lacks_checksum);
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

TEST(Mismatch, BetweenTwoBackendsMakesRunWarn) {
  const Scratch folder;
  permissions(folder.write("wrong.sh", "#!/bin/sh\nFAKE_CHECKSUM=-1 exec fake-worker\n"),
              std::filesystem::perms::owner_all);
  const std::string run =
      "FAKE_CHECKSUM=1 dnnsweep run --case fc/layers=1/nodes=8/input=8/output=8/batch=2 --set rounds=1 "
      "--set warmup=1ms --set sample_time=1ms -o - --backend a=fake-worker --backend b=";
  const Outcome outcome = folder.run(run + "./wrong.sh");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              ::testing::ContainsRegex("warning: .* did not compute the same .*checksum 2 apart"));
  EXPECT_THAT(folder.run(run + "fake-worker").err, Not(HasSubstr("did not compute")));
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
  EXPECT_THAT(without.err, HasSubstr("fake gives no checksum"));
}

}  // namespace
}  // namespace dnnsweep::testing
