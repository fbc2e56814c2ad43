// The rules that need no worker: limits, placement, shards, the order under a budget, and tolerances.
#include <gmock/gmock.h>

#include <cmath>

#include "models/family.hpp"
#include "suite/io/input_error.hpp"
#include "suite/measure/selection.hpp"
#include "suite/verify/golden.hpp"
#include "suite/workers/cgroup.hpp"
#include "suite/workers/machine.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::ElementsAre;

TEST(Cgroup, Version2TakesTheTightestAncestor) {
  const Scratch root;
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n");
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 5000 kB\n");
  root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_FALSE(cgroup_cpu_quota(root.path()));
  EXPECT_EQ(memory_left_bytes(root.path()), 5000 * 1024);

  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/job/cpu.max", "125000 50000\n");
  root.write("sys/fs/cgroup/job/memory.max", "1000\n");
  root.write("sys/fs/cgroup/job/memory.current", "700\n");
  root.write("sys/fs/cgroup/job/memory.stat", "anon 400\ninactive_file 200\nactive_file 100\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), 2.5);
  EXPECT_EQ(memory_left_bytes(root.path()), 600);

  root.write("sys/fs/cgroup/job/step/memory.high", "max\n");
  root.write("sys/fs/cgroup/job/memory.high", "900\n");
  EXPECT_EQ(memory_left_bytes(root.path()), 500);
}

TEST(Cgroup, Version1IsFoundInAContainerThatMountsItsOwnGroup) {
  const Scratch root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n");
  root.write("proc/self/mountinfo",
             "31 23 0:27 /docker/a /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
             "32 23 0:28 /docker/a /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_FALSE(cgroup_cpu_quota(root.path()));
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 300\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), 0.5);
  EXPECT_EQ(memory_left_bytes(root.path()), 400);
}

TEST(CorePlacement, UsesPhysicalCoresBeforeTheirSiblings) {
  const Machine machine{.cores = {4, 5, 6}, .siblings = {12, 13, 14}, .default_threads = 2};
  EXPECT_THAT(place({}, {}, "", machine).cores, ElementsAre(4, 5));
  EXPECT_THAT(place(4, {}, "", machine).cores, ElementsAre(4, 5, 6, 12));
  EXPECT_THAT(place({}, {14, 6, 5}, "", machine).cores, ElementsAre(14, 6, 5));
  EXPECT_THAT(place(1, {14, 6}, "", machine).cores, ElementsAre(14));
  EXPECT_THROW(place(7, {}, "", machine), InputError);
  EXPECT_THROW(place(2, {4}, "", machine), InputError);
  EXPECT_THROW(place({}, {0}, "", machine), InputError);
  EXPECT_THROW(place({}, {4, 4}, "", machine), InputError);
}

TEST(CorePlacement, FollowsAffinityAndCountsACoreOnce) {
  const Scratch scratch;
  const std::string run =
      " dnnsweep run --backend fake=fake-worker --case squeezenet/batch=1 --set rounds=1 -o -";
  const std::string pinned = fmt::format("taskset -c {}", this_machine().cores.back()) + run;
  EXPECT_THAT(scratch.run(pinned).err, ::testing::HasSubstr("fake (1 thread)"));
  if (scratch.run("taskset -c 0 true && taskset -c 1 true").status != 0)
    GTEST_SKIP() << "CPUs 0 and 1 are needed";
  const std::string one_core_two_cpus =
      "HWLOC_THISSYSTEM=1 HWLOC_SYNTHETIC='core:1 pu:2' taskset -c 0,1" + run;
  EXPECT_THAT(scratch.run(one_core_two_cpus).err, ::testing::HasSubstr("fake (1 thread)"));
}

/// 486 cases, of which the largest is over ten thousand times the work of the smallest.
std::vector<Case> grid() { return load_config("paradnn-fc", {"input=2000", "output=200"}).cases; }

std::set<std::string> ids_of(std::span<const Case> cases) {
  std::set<std::string> ids;
  for (const Case& spec : cases) ids.insert(spec.id());
  return ids;
}

TEST(Shards, AreDisjointEvenInWorkAndIndependentOfOrder) {
  std::vector<Case> cases = grid();
  std::vector<Case> all;
  std::vector<double> flops(3);
  for (int index = 0; index < 3; ++index) {
    for (const Case& spec : take_shard(cases, {index, 3})) {
      all.push_back(spec);
      flops[index] += static_cast<double>(count_work(build_graph(spec)).step_flops);
    }
  }
  EXPECT_EQ(all.size(), cases.size());
  EXPECT_EQ(ids_of(all), ids_of(cases));
  EXPECT_LT(std::ranges::max(flops) / std::ranges::min(flops), 1.2);
  EXPECT_EQ(ids_of(take_shard(all, {1, 3})), ids_of(take_shard(cases, {1, 3})));
}

TEST(BudgetOrder, CoversEveryAxisEvenlyFromTheStart) {
  const std::vector<Case> cases = grid();
  const std::vector<Case> order = spread_over_grid(cases);
  ASSERT_EQ(order.size(), cases.size());
  EXPECT_EQ(ids_of(order), ids_of(cases));
  for (const int taken : {18, 54, 162}) {
    for (const auto& [key, values] :
         {std::pair(Key::layers, 6), std::pair(Key::nodes, 9), std::pair(Key::batch, 9)}) {
      std::map<std::int64_t, int> counts;
      for (const Case& spec : std::span(order).first(taken)) ++counts[spec[key]];
      EXPECT_EQ(counts.size(), values);
      for (const auto& [value, count] : counts)
        EXPECT_NEAR(count, 1.0 * taken / values, 2) << name_of(key) << value;
    }
  }
}

TEST(ShortIds, ReadBackAsTheirCases) {
  for (const Golden& golden : golden_cases())
    EXPECT_TRUE(Case::from_id(short_id(golden.spec)) == golden.spec);
}

/// Whether a run agrees whose loss, norm and drop are the golden ones times these factors.
bool agrees(const Golden& golden, Precision precision, double loss, double norm, double drop) {
  const Fingerprint& expected = golden.fingerprint;
  const Fingerprint found{expected.loss * loss, *expected.grad_norm * norm,
                          expected.loss * loss - (expected.loss - *expected.loss_after) * drop};
  return judge(golden, precision, {golden.params, golden.step_flops}, found).faults.empty();
}

TEST(Tolerances, AreTightInFp32) {
  const Golden& golden = golden_cases().front();
  EXPECT_TRUE(agrees(golden, Precision::fp32, 1 + 1.9e-5, 1.0019, 1.0099));
  EXPECT_FALSE(agrees(golden, Precision::fp32, 1 - 2.1e-5, 1, 1));
  EXPECT_FALSE(agrees(golden, Precision::fp32, 1, 1.0021, 1));
  EXPECT_FALSE(agrees(golden, Precision::fp32, 1, 1, 0.989));
  EXPECT_FALSE(agrees(golden, Precision::fp32, 1, NAN, 1));
}

TEST(Tolerances, AreWiderInTheOtherPrecisions) {
  const Golden& golden = golden_cases().front();
  EXPECT_TRUE(agrees(golden, Precision::bf16, 1.049, 0.71, 1.99));
  EXPECT_FALSE(agrees(golden, Precision::bf16, 1.051, 1, 1));
  EXPECT_FALSE(agrees(golden, Precision::fp16, 1, 1.31, 1));
  EXPECT_FALSE(agrees(golden, Precision::tf32, 1, 1, 0.49));
  EXPECT_FALSE(agrees(golden, Precision::tf32, 1, 1, 2.01));
  const Golden& mobilenet =
      *std::ranges::find(golden_cases(), "mobilenet", [](const Golden& each) { return each.spec.model(); });
  EXPECT_TRUE(agrees(mobilenet, Precision::bf16, 1, 1, -1));
  EXPECT_FALSE(agrees(mobilenet, Precision::fp32, 1, 1, -1));
}

TEST(GoldenCases, OfAWeightOnlyPrecisionApplyToItAlone) {
  const auto precision_of = [](const Golden& golden) { return golden.spec.settings().precision; };
  for (const Precision precision : {Precision::w8a16, Precision::w4a16}) {
    EXPECT_EQ(golden_cases(precision).size(), 3);
    EXPECT_EQ(std::ranges::count(golden_cases(precision), precision, precision_of), 3);
  }
  EXPECT_EQ(std::ranges::count(golden_cases(Precision::bf16), Precision::fp32, precision_of),
            golden_cases().size());
  const auto infers = [](const Golden& golden) { return !golden.spec.settings().training(); };
  EXPECT_EQ(golden_cases(Precision::int8).size(), std::ranges::count_if(golden_cases(), infers));
}

TEST(Tolerances, OfEightBitsJudgeTheChecksumAndNotTheLoss) {
  const auto agrees_with = [](Precision precision, double loss, std::optional<double> checksum) {
    const Golden& golden = golden_cases(precision).front();
    Fingerprint found{golden.fingerprint.loss * loss};
    for (const double number : checksum ? golden.fingerprint.checksum : Checksum())
      found.checksum.push_back(number * *checksum);
    return judge(golden, precision, {golden.params, golden.step_flops}, found).faults.empty();
  };
  for (const auto& [precision, limit] :
       {std::pair(Precision::int8, 0.3), {Precision::fp8, 0.5}, {Precision::w4a16, 0.05}}) {
    EXPECT_TRUE(agrees_with(precision, 1, 1.001 - limit));
    EXPECT_FALSE(agrees_with(precision, 1, 0.999 - limit));
    EXPECT_FALSE(agrees_with(precision, NAN, 1));
    EXPECT_EQ(agrees_with(precision, 2, 1), precision != Precision::w4a16);
    EXPECT_EQ(agrees_with(precision, 1, {}), precision == Precision::w4a16);
  }
}

TEST(Tolerances, AllowNoErrorInTheCounts) {
  const Golden& golden = golden_cases().front();
  EXPECT_THAT(judge(golden, Precision::bf16, {27, 193}, golden.fingerprint).faults,
              ElementsAre("params is 27, not 26", "step_flops is 193, not 192"));
}

}  // namespace
}  // namespace dnnsweep::testing
