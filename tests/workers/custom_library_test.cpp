// Running the oneDNN worker on another build of its library.
#include "suite/workers/platform.hpp"
#include "tests/support/fake_sweep.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

/// AddressSanitizer otherwise refuses to start after a preloaded library.
const std::string any_link_order = "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0";

/// mine/lib holds a copy of the library that the worker loads by default.
class CustomLibrary : public FakeSweep {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_ONEDNN();
    const Platform usual = probe({"onednn", build_dir() / "bin/dnnsweep-backend-onednn"}, {}, Seconds(60));
    library = usual.description.library_path;
  }

  void copy_library() const {
    ASSERT_EQ(scratch
                  .run(fmt::format("mkdir -p mine/lib && cp {} mine/lib/libdnnl.so.3.99 && "
                                   "ln -s libdnnl.so.3.99 mine/lib/libdnnl.so.3",
                                   shell_word(library)))
                  .status,
              0);
  }

  std::string library;
};

TEST_F(CustomLibrary, SlowAlternatesWithTheUsualOne) {
  copy_library();
  scratch.run("echo another build >>mine/lib/libdnnl.so.3");
  const Outcome outcome =
      run("--backend onednn --backend mine=mine --set batch=1 --set rounds=1 --set warmup=0", any_link_order);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Row> both = rows();
  ASSERT_THAT(both, SizeIs(2));
  EXPECT_NE(both[0].library, both[1].library);
  EXPECT_EQ(std::tie(both[0].environment, both[0].loss), std::tie(both[1].environment, both[1].loss));
}

TEST_F(CustomLibrary, IsFoundAsAFileOrInAFolder) {
  copy_library();
  for (const char* path : {"mine", "mine/lib", "mine/lib/libdnnl.so.3"}) {
    const Outcome outcome =
        scratch.run(fmt::format("{} dnnsweep info --backend mine={}", any_link_order, path));
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  }
}

TEST_F(CustomLibrary, IsRefusedIfTheWorkerCannotRunOnIt) {
  for (const char* file :
       {"text/libdnnl.so.3", "a b/libdnnl.so.3", "both/libdnnl.so.3", "both/lib/libcudnn.so.9"}) {
    scratch.write(file, "not a library");
  }
  for (const auto& [path, cause] :
       {std::pair("text", library), std::pair("'a b'", std::string("LD_PRELOAD cannot hold")),
        std::pair("both", std::string("name one of the files"))}) {
    const Outcome outcome = run(fmt::format("--backend mine={}", path));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_FALSE(exists("out.csv"));
  }
}

TEST_F(CustomLibrary, IsPreloadedFirstAndVerifiedByTheSuite) {
  scratch.write("libdnnl.so.2", "");
  scratch.write("reply", R"({"status": "ok", "protocol": 1, "library_path": "/usr/lib/libdnnl.so.3"})");
  wrap_worker("echo $LD_PRELOAD $DNNSWEEP_LIBRARY >seen");
  // A copy of the program has no other worker beside it.
  const Outcome outcome = scratch.run(
      "cp $(command -v dnnsweep) . && mv worker dnnsweep-backend-onednn && FAKE_REPLY=reply "
      "FAKE_FAULT_AT=describe LD_PRELOAD=libm.so.6 " +
      any_link_order + " ./dnnsweep run sweep.yaml --backend old=libdnnl.so.2");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("the worker runs on /usr/lib/libdnnl.so.3, not on "));
  EXPECT_EQ(scratch.read("seen"),
            fmt::format("{0}:libm.so.6 {0}\n", canonical(scratch.path() / "libdnnl.so.2").string()));
}

TEST_F(CustomLibrary, OnTheLibraryPathGetsAWarningIfIgnored) {
  scratch.write("used/libdnnl.so.3", "");
  scratch.write("mine/libdnnl.so.3", "");
  scratch.write("reply", R"({"status": "ok", "protocol": 1, "library_path": "used/libdnnl.so.3"})");
  const std::string variables = "FAKE_REPLY=reply FAKE_FAULT_AT=describe LD_LIBRARY_PATH=";
  const std::string info = " dnnsweep info --backend fake=fake-worker";
  const auto advice = HasSubstr("use --backend fake=mine/libdnnl.so.3");
  EXPECT_THAT(run("--set batch=1", variables + "none:mine:used").err, advice);
  EXPECT_THAT(scratch.run(variables + "mine" + info).err, advice);
  EXPECT_THAT(scratch.run(variables + "used:mine" + info).err, IsEmpty());
}

}  // namespace
}  // namespace dnnsweep::testing
