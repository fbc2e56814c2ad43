// The suite's own clock: workers that report wrong times, suspension and cancellation.
#include <csignal>

#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

class ClockCheck : public FakeSweep {
 protected:
  /// The worker sleeps through its steps. A run that does not end is killed.
  Row measure(const std::string& options, const std::string& variables, int status = 0) const {
    const Outcome outcome = run("--overwrite --set batch=1 --set warmup=20ms --set repeats=3 " + options,
                                "FAKE_WAIT=1 " + variables + " timeout -s KILL 30");
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return rows().at(0);
  }

  std::string failure_of(const std::string& options, const std::string& variables) const {
    const Row row = measure(options, variables, 1);
    EXPECT_EQ(row.status, Status::failed);
    EXPECT_FALSE(row.step_ms);
    return row.message;
  }
};

TEST_F(ClockCheck, FailsFarTooLittleTimeAndEndsTheWarmUp) {
  for (const char* fault : {"FAKE_CLOCK_RATE=0.01", "FAKE_CLOCK_RATE=0.4", "FAKE_SECONDS=1e-9"}) {
    SCOPED_TRACE(fault);
    EXPECT_THAT(failure_of("--set rounds=2", fault),
                HasSubstr("far less time than passed on the suite's clock"));
  }
}

TEST_F(ClockCheck, FailsFarTooLittleTimeInTinySamples) {
  EXPECT_THAT(failure_of("--set rounds=1 --set sample_time=1ms", "FAKE_CLOCK_RATE=0.1"),
              HasSubstr("the suite's clock"));
}

TEST_F(ClockCheck, FailsFarTooLittleTimeInALaterRound) {
  wrap_worker("! grep -qs '\"load\"' log || export FAKE_CLOCK_RATE=0.01");
  EXPECT_THAT(failure_of("--set rounds=2 --backend fake=./worker", ""), HasSubstr("far less time"));
  EXPECT_THAT(requests("load"), SizeIs(2));
}

TEST_F(ClockCheck, FailsFarTooLittleTimeInMostSamples) {
  EXPECT_THAT(failure_of("--set rounds=1 --set repeats=9", "FAKE_CLOCK_RATE=0.01 FAKE_WRONG_RUNS=xxxxxx."),
              HasSubstr("far less time"));
}

TEST_F(ClockCheck, FailsFarTooMuchTime) {
  EXPECT_THAT(failure_of("--set rounds=1", "FAKE_CLOCK_RATE=1000"),
              HasSubstr("far more time than passed on the suite's clock"));
}

TEST_F(ClockCheck, RepeatsASingleSampleThatFallsFarShort) {
  // The worker sleeps for at least 1 ms a step.
  EXPECT_GE(measure("--set rounds=1", "FAKE_CLOCK_RATE=0.01 FAKE_WRONG_RUNS=..x").step_ms_min, 1);
}

TEST_F(ClockCheck, AcceptsAnAccurateWorkerAlsoWithTinySamplesOrASlowReply) {
  EXPECT_THAT(measure("--set rounds=1", "").message, IsEmpty());
  EXPECT_THAT(measure("--set rounds=1 --set sample_time=0.01ms", "FAKE_STEP_MS=0.001").message, IsEmpty());
  EXPECT_THAT(measure("--set rounds=1", "FAKE_STEP_MS=5 FAKE_DELAY_MS=60").message, IsEmpty());
}

TEST_F(ClockCheck, FailsAProfileToo) {
  scratch.write("reply", R"({"status": "ok", "kernels": [{"node": 0, "kernel": "a", "seconds": 0.001}]})");
  const Outcome outcome = scratch.run(
      "FAKE_WAIT=1 FAKE_SECONDS=1e-9 FAKE_REPLY=reply FAKE_FAULT_AT=profile timeout -s KILL 20 "
      "dnnsweep profile sweep.yaml --set batch=1 --set rounds=1");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("the suite's clock"));
}

class Signals : public FakeSweep {
 protected:
  /// Runs `script` during the worker's third `run`, which is the only sample of a step that takes 0.3 s.
  /// $suite and $worker are the two processes.
  Outcome during_a_sample(const std::string& script) const {
    scratch.run("rm -f log out.csv");
    return scratch.run(fmt::format(
        R"sh(set -m; {} & suite=$!; set +m
until [ "$(grep -sc '"run"' log)" -ge 3 ] 2>/dev/null; do kill -0 $suite || exit; sleep 0.01; done
worker=$(tail -1 log | grep -o '"pid":[0-9]*' | cut -d: -f2)
{}; wait -f $suite)sh",
        command("--set batch=1 --set mode=infer --set rounds=1 --set repeats=1 --set timeout=1s",
                "FAKE_WAIT=1 FAKE_STEP_MS=300"),
        script));
  }
};

TEST_F(Signals, ASuspensionCountsAsNeitherATimeoutNorASample) {
  const Outcome outcome = during_a_sample(
      "kill -STOP $suite $worker; sleep 1.2; kill -CONT $suite; sleep 0.1; kill -CONT $worker");
  ASSERT_THAT(statuses(), ElementsAre("ok")) << outcome.err;
  EXPECT_LT(rows()[0].step_ms_max, 1200);
  EXPECT_THAT(rows()[0].message, IsEmpty());
}

TEST_F(Signals, ASuspensionOfTheSuiteAloneIsNotBlamedOnTheWorker) {
  const Outcome outcome = during_a_sample("kill -STOP $suite; sleep 1.2; kill -CONT $suite");
  ASSERT_THAT(statuses(), ElementsAre("ok")) << outcome.err;
  EXPECT_THAT(rows()[0].message, IsEmpty());
}

TEST_F(Signals, ACancelledJobLeavesNoCrashedRow) {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    SCOPED_TRACE(signal);
    const Outcome outcome = scratch.run(fmt::format(
        R"sh(rm -f log out.csv; set -m; {0} & set +m
until grep -qs '"run"' log; do kill -0 $! || exit; sleep 0.01; done
kill -{1} $(tail -1 log | grep -o '"pid":[0-9]*' | cut -d: -f2); sleep 0.3; kill -{1} $!; wait $!)sh",
        command("--set batch=1", "FAKE_FAULT=hang"), signal));
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_THAT(rows(), IsEmpty());
  }
}

}  // namespace
}  // namespace dnnsweep::testing
