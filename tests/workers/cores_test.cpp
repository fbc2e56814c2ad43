// Which CPUs a run takes, beside other runs and other work.
#include "suite/workers/machine.hpp"
#include "tests/support/cpu_quota.hpp"
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

/// Other tests run meanwhile, so any core may be taken or busy, and these allow for that.
class Cores : public FakeSweep {
 protected:
  /// Runs `script` while another run holds the first core.
  Outcome beside_a_run(const std::string& script) const {
    return scratch.run(fmt::format(
        "FAKE_FAULT=hang FAKE_LOG=other dnnsweep run sweep.yaml -o other.csv --set cores={} 2>/dev/null &\n"
        "until grep -qs '\"run\"' other; do kill -0 $! || exit; sleep 0.01; done\n{}; kill -KILL $!; wait",
        first, script));
  }

  const std::string quick = "--set batch=1 --set rounds=1 ";
  const int first = this_machine().cores.front();
  const int last = this_machine().cores.back();
};

TEST(CpuLists, JoinConsecutiveNumbersIntoRanges) {
  EXPECT_EQ(cpu_list({8, 0, 1, 2, 3, 11, 10}), "0-3,8,10-11");
}

TEST_F(Cores, AreRecordedAndTheSameForAllBackendsAndThreadCounts) {
  if (first == last) GTEST_SKIP() << "one core";
  ASSERT_EQ(run(quick + "--backend a=fake-worker --backend b=fake-worker --threads 1,2").status, 0);
  std::set<std::vector<int>> placements;
  const std::vector<int> loaders = logged("load", "pid");
  for (const nlohmann::json& request : requests("describe")) {
    if (std::ranges::count(loaders, request["pid"].get<int>()) != 0)
      placements.insert(request["cores"].get<std::vector<int>>());
  }
  ASSERT_THAT(placements, SizeIs(2));
  const std::vector<int>& one = *placements.begin();
  const std::vector<int>& two = *placements.rbegin();
  EXPECT_EQ(one.at(0), two.at(0));
  for (const Row& row : rows()) EXPECT_EQ(row.device_id, "cpu " + cpu_list(row.threads == 1 ? one : two));
}

TEST_F(Cores, OfAnotherRunAreAvoidedOrNamed) {
  const Outcome outcome = beside_a_run(command(quick));
  const bool warned = outcome.err.find("another dnnsweep is using CPU") != std::string::npos;
  EXPECT_TRUE(warned || rows().at(0).device_id != fmt::format("cpu {}", first));
  EXPECT_THAT(rows().at(0).device_id, HasSubstr("cpu "));
  EXPECT_THAT(statuses(), ElementsAre("ok"));
}

TEST_F(Cores, ThatAreNamedAreUsedWithAWarning) {
  const Outcome outcome = beside_a_run(command(quick + fmt::format("--set cores={}", first)));
  EXPECT_THAT(outcome.err, HasSubstr(fmt::format("warning: another dnnsweep is using CPU {},", first)));
  EXPECT_EQ(rows().at(0).device_id, fmt::format("cpu {}", first));
}

TEST_F(Cores, AreClaimedAcrossUserAndNetworkNamespaces) {
  const std::string container = "unshare --user --map-root-user --net --mount";
  if (scratch.run(container + " test -e /proc/self/ns/time").status != 0) GTEST_SKIP() << "no namespaces";
  EXPECT_THAT(beside_a_run(command(quick + fmt::format("--set cores={}", first), container)).err,
              HasSubstr("another dnnsweep is using CPU"));
}

TEST_F(Cores, ThatAreBusyGetAWarning) {
  const Outcome outcome =
      scratch.run(fmt::format("taskset -c {} timeout 20 sh -c 'touch started; while :; do :; done' &\n"
                              "until [ -e started ]; do sleep 0.01; done\n{}; kill $!; wait",
                              last, command(quick + fmt::format("--set cores={}", last))));
  EXPECT_THAT(outcome.err, HasSubstr(fmt::format("CPU {}, so the times may be too long", last)));
}

TEST_F(Cores, BeyondTheCpuQuotaAreNeitherTheDefaultNorTimed) {
  SKIP_WITHOUT_MOUNT_NAMESPACES();
  if (first == last) GTEST_SKIP() << "one core";
  scratch.run("sed -i /^threads/d sweep.yaml");
  for (const std::string& cores : {std::string(), fmt::format("--set 'cores=[{}, {}]'", first, last)}) {
    EXPECT_EQ(run(quick + "--overwrite " + cores, under_cpu_quota(1.5)).status, 0) << cores;
    EXPECT_EQ(rows().at(0).threads, 1) << cores;
  }
  run(quick + "--overwrite --threads 1,2", under_cpu_quota(1.5));
  ASSERT_THAT(rows(), SizeIs(2));
  for (const Row& row : rows()) EXPECT_EQ(row.status, row.threads == 1 ? Status::ok : Status::unsupported);

  EXPECT_EQ(run(quick + "--overwrite", under_cpu_quota(0.5)).status, 1);
  EXPECT_THAT(rows().at(0).message,
              HasSubstr("1 thread would be throttled by the cgroup's CPU quota of 0.5"));
}

TEST_F(Cores, StayWithinTheAffinityWhateverTopologyHwlocIsGiven) {
  scratch.write("other.xml", R"(<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x1" complete_cpuset="0x1" allowed_cpuset="0x1" nodeset="0x1"
          complete_nodeset="0x1" allowed_nodeset="0x1" gp_index="1">
    <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="2"/>
    <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="3"/>
  </object>
</topology>
)");
  for (const char* variables : {"HWLOC_XMLFILE=other.xml", "HWLOC_XMLFILE=other.xml HWLOC_THISSYSTEM=1",
                                "HWLOC_SYNTHETIC='core:8 pu:1'"}) {
    SCOPED_TRACE(variables);
    const std::string prefix = fmt::format("{} taskset -c {}", variables, last);
    ASSERT_EQ(run(quick + "--overwrite", prefix).status, 0);
    EXPECT_THAT(logged<std::vector<int>>("describe", "cores").back(), ElementsAre(last));
    EXPECT_EQ(run(quick + "--overwrite --threads 2", prefix).status, 2);
  }
}

}  // namespace
}  // namespace dnnsweep::testing
