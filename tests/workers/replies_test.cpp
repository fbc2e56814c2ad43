// No reply of a worker can make a file that other commands refuse.
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::EndsWith;
using ::testing::StartsWith;

class Replies : public FakeSweep {
 protected:
  static std::string scripted(const std::string& request) {
    return "FAKE_REPLY=reply FAKE_FAULT_AT=" + request;
  }

  /// The row of a case whose worker answers `request` with these fields. The file must resume and merge.
  Row answer(const std::string& request, const std::string& fields, const std::string& status = "ok") const {
    scratch.write("reply", fmt::format(R"({{"status": "{}", "protocol": 1, {}}})", status, fields));
    const std::string options = "--set batch=1 --set rounds=1 --set repeats=1 --set warmup=0 ";
    const int first = run(options + "--overwrite", scripted(request)).status;
    EXPECT_EQ(run(options + "--resume", scripted(request)).status, first);
    EXPECT_NE(scratch.run("rm -f merged.csv; dnnsweep merge out.csv -o merged.csv").status, 2);
    EXPECT_LT(scratch.read("out.csv").size(), 10'000);
    return rows().at(0);
  }
};

TEST_F(Replies, WithOutOfRangeNumbersFailTheCase) {
  const std::string fifteen = "1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1";
  for (const auto& [request, fields, cause] : std::vector<std::array<std::string, 3>>{
           {"run", R"("seconds": 1e308)", "seconds must be"},
           {"run", R"("seconds": 1e-320)", "seconds must be"},
           {"run", R"("seconds": 1, "joules": -1)", "joules must be"},
           {"run", R"("seconds": 1, "clock_mhz": 1e308)", "clock_mhz must be"},
           {"load", R"("memory_bytes": -1)", "memory_bytes must be"},
           {"load", R"("memory_bytes": 1e300)", "memory_bytes does not fit"},
           {"describe", R"("memory_bytes": -1)", "memory_bytes must be"},
           {"gradient_norm", R"("gradient_norm": -1)", "gradient_norm must be"},
           {"gradient_norm", R"("gradient_norm": 1, "checksum": [)" + fifteen + "]", "16 numbers"},
           {"gradient_norm", R"("gradient_norm": 1, "checksum": [1e308, )" + fifteen + "]",
            "checksum must be"},
           {"describe", R"("protocol": )" + std::string(200'000, '[') + std::string(200'000, ']'),
            "too deeply"}}) {
    SCOPED_TRACE(fields.substr(0, 80));
    const Row row = answer(request, fields);
    EXPECT_EQ(row.status, Status::failed);
    EXPECT_THAT(row.message, HasSubstr(cause));
  }
}

TEST_F(Replies, WithOutOfRangeCeilingsLeaveThemEmpty) {
  const Row row = answer("ceilings", R"("flops_per_s": 1e308, "bytes_per_s": 1e9)");
  EXPECT_EQ(row.status, Status::ok);
  EXPECT_FALSE(row.peak_gflops_per_s);
}

TEST_F(Replies, WithOutOfRangeKernelTimesFailAProfile) {
  scratch.write("reply", R"({"status": "ok", "kernels": [{"node": 0, "seconds": -1}]})");
  const Outcome outcome = scratch.run(scripted("profile") + " dnnsweep profile sweep.yaml --set batch=1");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("a kernel's seconds must be"));
}

TEST_F(Replies, MayNotGiveTheSuitesOwnStatuses) {
  for (const char* status : {"diverged", "timeout", "crashed"}) {
    EXPECT_EQ(answer("load", R"("message": "why")", status).status, Status::failed);
  }
}

TEST_F(Replies, KeepTheirStatusWithoutAMessage) {
  const Row row = answer("load", R"("message": null)", "unsupported");
  EXPECT_EQ(std::tie(row.status, row.message), std::tuple(Status::unsupported, "the worker gave no reason"));
}

TEST_F(Replies, HaveTheirTextCleaned) {
  const Row row = answer("describe", R"("isa": " avx2\n", "device": "a\u0000b\r\n", "library": "c)"
                                     "\xff\"");
  EXPECT_EQ(std::tie(row.isa, row.device, row.library), std::tuple("avx2", "a b", "c?"));
}

TEST_F(Replies, KeepTheStartAndTheEndOfALongMessage) {
  const Row row =
      answer("load", R"("message": "first )" + std::string(100'000, 'x') + R"( last\n")", "failed");
  EXPECT_THAT(row.message, StartsWith("first x"));
  EXPECT_THAT(row.message, EndsWith("x last"));
  EXPECT_THAT(row.message, SizeIs(1000));
}

TEST_F(Replies, WithHugeOrManyNotesAreTruncated) {
  std::string notes = '"' + std::string(1'000'000, 'x') + '"';
  for (int i = 0; i < 20'000; ++i) notes += fmt::format(R"(, "note {}")", i);
  const Row row = answer("load", R"("notes": [)" + notes + "]");
  EXPECT_EQ(row.status, Status::ok);
  EXPECT_LT(row.message.size(), 1200);
}

TEST_F(Replies, ACrashKeepsTheStartAndTheEndOfTheOutput) {
  wrap_worker("echo Traceback; seq 30000; printf 'ImportError: \\377\\n'; exit 1");
  EXPECT_EQ(run("--set batch=1 --backend fake=./worker").status, 1);
  EXPECT_THAT(rows().at(0).message, HasSubstr("it printed: Traceback 1 2 3"));
  EXPECT_THAT(rows().at(0).message, EndsWith("30000 ImportError: ?"));
}

TEST_F(Replies, ACaseThatNeedsAnUnlistedFeatureIsNotSent) {
  const Row row = answer("describe", R"("features": ["train", "fp32", "dense", "a future op"])");
  EXPECT_EQ(row.status, Status::unsupported);
  EXPECT_THAT(row.message, HasSubstr("rmsprop, softmax_loss"));
  const std::string dnnsweep = scripted("describe") + " FAKE_LOG=log dnnsweep ";
  EXPECT_THAT(scratch.run(dnnsweep + "profile sweep.yaml").err, HasSubstr("unsupported: fc/"));
  EXPECT_THAT(scratch.run(dnnsweep + "check --backend fake=fake-worker --model fc").out,
              HasSubstr("0 passed, 0 failed"));
  EXPECT_THAT(requests("load"), IsEmpty());
}

TEST_F(Replies, NameADevicesOwnId) {
  EXPECT_EQ(answer("describe", R"("cpu": false, "device": "a card", "device_id": "GPU-1\n")").device_id,
            "GPU-1");
}

}  // namespace
}  // namespace dnnsweep::testing
