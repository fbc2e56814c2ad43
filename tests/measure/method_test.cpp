// The requests that workers get, and the rows that result from their replies.
#include "suite/measure/profiler.hpp"
#include "suite/measure/schedule.hpp"
#include "suite/workers/machine.hpp"
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

using Rounds = FakeSweep;
using Rows = FakeSweep;

TEST_F(Rounds, AreInterleavedAndEachHasItsOwnProcess) {
  ASSERT_EQ(run().status, 0);
  EXPECT_THAT(logged("load", "batch"), ElementsAre(1, 2, 3, 1, 2, 3, 1, 2, 3));
  EXPECT_EQ(count_distinct(logged("load", "pid")), 9);
}

TEST_F(Rounds, ShareAReusableWorkerOnlyWithinARound) {
  ASSERT_EQ(run("", "FAKE_REUSABLE=1").status, 0);
  const std::vector<int> pids = logged("load", "pid");
  ASSERT_THAT(pids, SizeIs(9));
  EXPECT_EQ(count_distinct(pids), 3);
  EXPECT_EQ(count_distinct(std::array{pids[0], pids[3], pids[6]}), 3);
  EXPECT_GE(requests("unload").size(), 9);
}

TEST_F(Rounds, KeepTheStepsAndTheKernelChoicesOfTheFirst) {
  ASSERT_EQ(run("--set batch=1 --set rounds=2 --set repeats=3", "FAKE_STEP_MS=3").status, 0);
  const std::vector<int> steps = logged("run", "steps");
  // The end of round 1; then round 2's fingerprint, its 100 ms of warm-up, and its samples of 20 ms.
  EXPECT_THAT(std::span(steps).last(9), ElementsAre(7, 7, 7, 1, 2, 34, 7, 7, 7));
  EXPECT_EQ(rows().at(0).steps_per_sample, 7);
  EXPECT_THAT(logged<std::string>("load", "choices"),
              ElementsAre("", fmt::format("chosen by {}", logged("load", "pid").front())));
}

TEST_F(Rounds, OfLongStepsTakeOneSampleAfterTheFingerprint) {
  ASSERT_EQ(run("--set batch=1 --set rounds=2", "FAKE_STEP_MS=1500").status, 0);
  EXPECT_THAT(logged("run", "steps"), ElementsAre(1, 2, 1, 1, 2, 1));
  EXPECT_EQ(rows().at(0).step_ms, 1500);
}

TEST_F(Rounds, AlternateBetweenBackends) {
  scratch.write("old", "#!/bin/sh\nFAKE_NAME=old FAKE_STEP_MS=2 exec fake-worker\n");
  scratch.run("chmod +x old");
  ASSERT_EQ(run("--set batch=1 --backend old=./old --backend new=fake-worker", "FAKE_NAME=new").status, 0);
  EXPECT_THAT(logged<std::string>("load", "name"), ElementsAre("old", "new", "new", "old", "old", "new"));
  for (const Row& row : rows()) EXPECT_EQ(row.step_ms, row.backend == "old" ? 2 : 1);
}

TEST_F(Rounds, IgnoreGoogleBenchmarksVariables) {
  ASSERT_EQ(run("--set batch=1 --set rounds=1").status, 0);
  const std::vector<int> plain = logged("run", "steps");
  clear_log();
  ASSERT_EQ(
      run("--set batch=1 --set rounds=1 --overwrite",
          "BENCHMARK_DRY_RUN=1 BENCHMARK_FILTER=none BENCHMARK_REPETITIONS=9 BENCHMARK_MIN_WARMUP_TIME=5")
          .status,
      0);
  EXPECT_EQ(logged("run", "steps"), plain);
}

TEST_F(Rounds, IgnoreInvalidValuesOfGoogleBenchmarksVariablesAndPassThemOn) {
  wrap_worker("echo $BENCHMARK_COLOR $V >seen");
  std::string variables = "V=junk";
  for (const char* name : {"COLOR", "CONTEXT", "FORMAT", "MIN_TIME", "MIN_WARMUP_TIME", "OUT", "OUT_FORMAT",
                           "PERF_COUNTERS", "REPETITIONS", "TIME_UNIT"}) {
    variables += fmt::format(" BENCHMARK_{}=junk", name);
  }
  const Outcome outcome = run("--set batch=1 --backend fake=./worker", variables);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("junk")));
  EXPECT_THAT(statuses(), ElementsAre("ok"));
  EXPECT_EQ(scratch.read("seen"), "junk junk\n");
}

TEST_F(Rounds, ArePinnedToTheCoresThatAreNamed) {
  const int core = this_machine().cores.back();
  ASSERT_EQ(run(fmt::format("--set batch=1 --set rounds=1 --set cores={}", core)).status, 0);
  EXPECT_THAT(logged<std::vector<int>>("describe", "cores").back(), ElementsAre(core));
  EXPECT_THAT(logged("load", "cpus"), ElementsAre(1));
}

class Windows : public FakeSweep {
 protected:
  /// Gives, for each row, how many rounds had been started when it was finished.
  std::vector<std::size_t> measure_in(Seconds window, const std::string& variables) const {
    std::vector<std::size_t> started;
    measure(cases(), std::array{platform(variables)},
            {.method = {.rounds = 2}, .ceilings = false, .window = window},
            [&](const Row&) { started.push_back(requests("load").size()); });
    return started;
  }

  std::vector<Case> cases() const { return load_config(scratch.path() / "sweep.yaml").cases; }

  Platform platform(const std::string& variables) const {
    const auto worker = scratch.write(
        "worker", fmt::format("#!/bin/sh\nFAKE_LOG={} {} exec {}\n", shell_word(scratch.path() / "log"),
                              variables, shell_word(build_dir() / "tests/bin/fake-worker")));
    scratch.run("chmod +x worker");
    return probe({"fake", worker}, place(1), Seconds(60));
  }
};

using ProgressReports = Windows;
using Profiles = Windows;

TEST_F(ProgressReports, CountRoundsAndNameTheCaseSeparately) {
  std::vector<std::string> reports;
  const auto on_progress = [&](const Progress& progress) {
    reports.push_back(fmt::format("{}/{} batch {}: {}", progress.rounds_done, progress.rounds,
                                  progress.spec ? (*progress.spec)[Key::batch] : 0, progress.activity));
  };
  measure(cases(), std::array{platform("FAKE_FAULT_2=failed")},
          {.method = {.rounds = 2}, .on_progress = on_progress}, [](const Row&) {});
  EXPECT_THAT(reports, ElementsAre("0/6 batch 1: round 1 of 2, fake (1 thread)",
                                   "1/6 batch 0: fp32 ceilings of fake (1 thread)",
                                   "1/6 batch 2: round 1 of 2, fake (1 thread)",
                                   "3/6 batch 3: round 1 of 2, fake (1 thread)",
                                   "4/6 batch 1: round 2 of 2, fake (1 thread)",
                                   "5/6 batch 3: round 2 of 2, fake (1 thread)"));
}

TEST_F(Profiles, ShareTheWarmUpAndTheCeilingsOfARun) {
  const auto reply =
      scratch.write("reply", R"({"status": "ok", "kernels": [{"node": 0, "kernel": "a", "seconds": 1}]})");
  const Platform fake = platform("FAKE_STEP_MS=1500 FAKE_PEAK_GFLOPS=1e-8 FAKE_FAULT_AT=profile FAKE_REPLY=" +
                                 shell_word(reply));
  std::vector<std::string> warnings;
  Profiler profiler(fake, {.rounds = 2}, [&](const std::string& warning) { warnings.push_back(warning); });
  Profile profile = profiler.profile(cases().front());
  // The fingerprint, the step that confirms a long step, and one plain sample for each round.
  EXPECT_THAT(logged("run", "steps"), ElementsAre(1, 2, 1, 1, 1));
  EXPECT_THAT(warnings, IsEmpty());
  for (int i = 0; i < 4; ++i) profiler.add_ceilings(profile);
  EXPECT_THAT(requests("ceilings"), SizeIs(3)) << "a peak that is exceeded is measured twice more";
  EXPECT_EQ(profile.bandwidth_gb_per_s, 20);
}

TEST_F(Windows, EndBeforeTheNextOneOpens) {
  EXPECT_THAT(measure_in(Seconds(1e-6), ""), ElementsAre(2, 4, 6));
}

TEST_F(Windows, DoNotWaitForALongCase) {
  EXPECT_THAT(measure_in(Seconds(1.6), "FAKE_LOAD_MS_3=1300"), ElementsAre(4, 5, 6));
  EXPECT_THAT(logged("load", "batch"), ElementsAre(1, 2, 3, 1, 2, 3));
}

TEST_F(Windows, AreNotFilledByACaseThatFails) {
  measure_in(Seconds(1.6), "FAKE_LOAD_MS_2=1300 FAKE_FAULT_2=crash");
  EXPECT_THAT(logged("load", "batch"), ElementsAre(1, 2, 3, 1, 3));
}

TEST_F(Rows, HoldTheTimesTheWorkAndTheFingerprint) {
  ASSERT_EQ(run("--set batch=2 --tag rack=7 --tag 'note=a, b'", "FAKE_STEP_MS=4").status, 0);
  const Row row = rows().at(0);
  EXPECT_EQ(row.id,
            "fc/layers=1/nodes=4/input=3/output=2/batch=2/train/fp32/rmsprop/learning_rate=0.001/seed=42");
  EXPECT_EQ(std::tie(row.backend, row.device, row.threads), std::tuple("fake", "Fake CPU", 1));
  EXPECT_EQ(std::tie(row.step_ms, row.step_ms_min, row.examples_per_s), std::tuple(4, 4, 500));
  EXPECT_THAT(row.round_ms, ElementsAre(4, 4, 4));
  EXPECT_EQ(std::tie(row.params, row.step_flops, row.memory_bytes), std::tuple(26, 192, 1'000'000));
  EXPECT_EQ(std::tie(row.loss, row.grad_norm, row.loss_after), std::tuple(2, 1.5, 1.75));
  EXPECT_EQ(std::tie(row.rounds, row.repeats, row.warmup_ms, row.sample_time_ms), std::tuple(3, 5, 100, 20));
  EXPECT_EQ(row.tags, "rack=7;note=a, b");
  EXPECT_EQ(row.message, "the worker is a mock, and its times are made up");
  EXPECT_FALSE(row.joules_per_step);
}

TEST_F(Rows, SummariseUnequalRounds) {
  ASSERT_EQ(run("--set batch=1", "FAKE_NOISE=1").status, 0);
  Row row = rows().at(0);
  std::ranges::sort(row.round_ms);
  EXPECT_NEAR(*row.step_ms_min, row.round_ms.at(0), 1e-4);
  EXPECT_NEAR(*row.step_ms, row.round_ms.at(1), 1e-4);
  EXPECT_NEAR(*row.spread, (row.round_ms.at(2) - row.round_ms.at(0)) / row.round_ms.at(1), 1e-4);
}

TEST_F(Rows, OfInferenceHaveOnlyALoss) {
  ASSERT_EQ(run("--set batch=1 --set mode=infer").status, 0);
  const Row row = rows().at(0);
  EXPECT_EQ(row.loss, 2);
  EXPECT_FALSE(row.grad_norm || row.loss_after);
  EXPECT_THAT(requests("gradient_norm"), IsEmpty());
}

TEST_F(Rows, CarryCeilingsThatAreMeasuredOnceForEachPrecision) {
  ASSERT_EQ(run("--set batch=[1,512] --set nodes=512 --set input=512 --set precision=[fp32,bf16]",
                "FAKE_STEP_MS=10")
                .status,
            0);
  EXPECT_THAT(logged<std::string>("ceilings", "precision"), ElementsAre("fp32", "bf16"));
  for (const Row& row : rows()) {
    EXPECT_EQ(std::tie(row.peak_gflops_per_s, row.bandwidth_gb_per_s), std::tuple(100, 20));
    EXPECT_NEAR(*row.utilisation, *row.step_flops / 0.01 / 100e9, 1e-6);
    EXPECT_EQ(row.bound, row.spec[Key::batch] == 1 ? "memory" : "compute");
  }
  const std::string log = scratch.read("log");
  EXPECT_LT(log.find(R"("run")"), log.find(R"("ceilings")")) << "the ceilings must not delay the start";
}

TEST_F(Rows, SayWhyTheyExceedACeiling) {
  ASSERT_EQ(run("--set batch=1", "FAKE_PEAK_GFLOPS=1e-6 FAKE_BANDWIDTH_GB=1e-6").status, 0);
  EXPECT_THAT(requests("ceilings"), SizeIs(3)) << "a peak that is exceeded is measured twice more";
  EXPECT_GT(rows().at(0).utilisation, 1);
  EXPECT_THAT(rows().at(0).message, HasSubstr("above the measured peak"));
  EXPECT_THAT(rows().at(0).message, HasSubstr("above the memory bandwidth"));
}

TEST_F(Rows, AreKeptWhenTheCeilingsFail) {
  const Outcome outcome = run("--set batch=1", "FAKE_FAULT=crash FAKE_FAULT_AT=ceilings");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("ceilings of fake (1 thread) are left empty"));
  EXPECT_FALSE(rows().at(0).utilisation);
}

TEST_F(Rows, OfAGpuHaveSensorsAndNoThreads) {
  ASSERT_EQ(
      run("--set batch=1 --device 1 --threads 1,2", "FAKE_GPU=1 FAKE_WATTS=300 FAKE_THROTTLING=power").status,
      0);
  EXPECT_THAT(logged<std::string>("describe", "device"), ::testing::Each("1"));
  ASSERT_THAT(rows(), SizeIs(1));
  const Row row = rows().front();
  EXPECT_FALSE(row.threads);
  EXPECT_EQ(std::tie(row.clock_mhz, row.memory_clock_mhz, row.throttling), std::tuple(1500, 2000, "power"));
  EXPECT_NEAR(*row.joules_per_step, 0.3, 1e-6);
}

TEST_F(Rows, DivergeOnlyWithinTheFingerprint) {
  EXPECT_EQ(run("", "FAKE_DIVERGE_AT_1=3 FAKE_DIVERGE_AT_2=4").status, 1);
  ASSERT_THAT(statuses(), ElementsAre("diverged", "ok", "ok"));
  EXPECT_FALSE(rows()[0].step_ms);
  EXPECT_THAT(rows()[1].message, HasSubstr("overflowed"));
}

TEST_F(Rows, DivergeWithAChecksumThatIsNotFinite) {
  EXPECT_EQ(run("--set batch=1", "FAKE_CHECKSUM=inf").status, 1);
  ASSERT_THAT(statuses(), ElementsAre("diverged"));
  EXPECT_EQ(rows()[0].message, "the checksum of the logits is not finite");
}

TEST_F(Rows, FailWhenTheirRoundsAreAMismatch) {
  for (const auto& [later, precision, evidence] :
       {std::tuple("CHECKSUM=1.01", "fp32", "checksum 0.0099 apart"),
        {"CHECKSUM=1.01", "bf16", ""},
        {"LOSS=2.2", "bf16", "loss 2.2 against 2"},
        {"GRAD_NORM=4", "fp32", "grad_norm 4 against 1.5"},
        {"LOSS_AFTER=2", "fp32", "loss_after 2 against 1.75"},
        {"CHECKSUM=-1", "int8 --set mode=infer", "checksum 2 apart"}}) {
    SCOPED_TRACE(fmt::format("{} in {}", later, precision));
    const bool fails = *evidence != 0;
    clear_log();
    wrap_worker(fmt::format(R"sh([ "$(grep -sc '"load"' log)" != 2 ] || export FAKE_{})sh", later));
    EXPECT_EQ(
        run(fmt::format("--overwrite --set batch=1 --backend fake=./worker --set precision={}", precision),
            "FAKE_CHECKSUM=1")
            .status,
        fails);
    ASSERT_THAT(statuses(), ElementsAre(fails ? "failed" : "ok"));
    if (fails) {
      EXPECT_THAT(rows()[0].message, HasSubstr(std::string("round 3 has ") + evidence));
    }
  }
}

TEST_F(Rows, FailWhenTheWorkerChangesDuringTheRun) {
  for (const auto& [variable, change] : {std::pair("DEVICE=Other", "device from 'Fake CPU' to 'Other'"),
                                         std::pair("LIBRARY=newer", "library from 'fake 1.0' to 'newer'"),
                                         std::pair("ISA=sse", "isa from 'fake' to 'sse'"),
                                         std::pair("SIMULATED=1", "simulated from 'false' to 'true'")}) {
    wrap_worker(fmt::format("[ $N -le 2 ] || export FAKE_{}", variable));
    EXPECT_EQ(run("--overwrite --set batch=1 --backend fake=./worker").status, 1);
    ASSERT_THAT(statuses(), ElementsAre("failed"));
    EXPECT_THAT(rows()[0].message, HasSubstr(change));
  }
}

TEST_F(Rows, AreOutOfMemoryBeforeAnythingIsLoaded) {
  EXPECT_EQ(run("--set batch=[1,1000000]", "FAKE_GPU=1 FAKE_MEMORY_BYTES=1e6").status, 0);
  ASSERT_THAT(statuses(), ElementsAre("ok", "out_of_memory"));
  EXPECT_THAT(rows()[1].message, HasSubstr("1.00 MB is available"));
  EXPECT_THAT(logged("load", "batch"), ElementsAre(1, 1, 1));
}

}  // namespace
}  // namespace dnnsweep::testing
