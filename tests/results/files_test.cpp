// The file of a run, and the limits on what is read and written.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/inotify.h>
#include <sys/resource.h>

#include "suite/io/descriptor.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/results/results_file.hpp"
#include "tests/results/files_fixture.hpp"

namespace dnnsweep {
namespace {

using ::testing::ElementsAre;
using testing::Files;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

using Rows = std::vector<Row>;

/// Simulates a disk that is full once a file reaches the given size.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit lower{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lower);
  }
  ~SizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST_F(Files, AreNeverOverwrittenUnasked) {
  ResultsFile(out, OpenMode::create).append(a);
  EXPECT_THAT([&] { ResultsFile(out, OpenMode::create); },
              ThrowsMessage<InputError>(HasSubstr("--overwrite")));
  EXPECT_EQ(read_results(out), Rows{a});
  ResultsFile(out, OpenMode::overwrite).append(b);
  EXPECT_EQ(read_results(out), Rows{b});

  const auto notes = scratch.write("notes.txt", "my notes");
  EXPECT_THROW(ResultsFile(notes, OpenMode::resume), InputError);
  EXPECT_EQ(scratch.read("notes.txt"), "my notes");
}

TEST_F(Files, HaveOneWriterEvenAfterRowsAreDropped) {
  ResultsFile first(out, OpenMode::create);
  first.append(a);
  first.append(b);
  const auto is_locked = ThrowsMessage<InputError>(HasSubstr("another dnnsweep is writing"));
  EXPECT_THAT([&] { ResultsFile(out, OpenMode::overwrite); }, is_locked);
  EXPECT_EQ(first.drop([&](const Row& row) { return row == a; }), 1U);
  EXPECT_THAT([&] { write_output(out, "text"); }, is_locked);
  first.append(c);
  EXPECT_EQ(read_results(out), (Rows{b, c}));
}

TEST_F(Files, TruncationAtAnyByteKeepsTheCompleteRows) {
  b.message = "a \"quoted\", naïve remark";
  const std::string complete_file = format_results(Rows{a, b});
  const std::size_t first_end = format_results(Rows{a}).size();
  // Without only its `format` and line break, the last row has lost nothing.
  for (std::size_t size = first_end + 1; size < complete_file.size() - 2; ++size) {
    const auto [rows, truncated] = parse_complete_rows("a.csv", complete_file.substr(0, size));
    ASSERT_TRUE(truncated) << size;
    ASSERT_EQ(rows, Rows{a}) << size;
  }
}

TEST_F(Files, ResumingRemovesATruncatedRow) {
  b.message = "naïve";
  const std::string complete_file = format_results(Rows{a, b});
  const std::size_t first_end = format_results(Rows{a}).size();
  for (const std::string& cut :
       {complete_file.substr(0, 30), complete_file.substr(0, complete_file.find("ï") + 1),
        complete_file.substr(0, first_end - 1), complete_file.substr(0, first_end + 9),
        complete_file.substr(0, first_end) + std::string(99, '\0')}) {
    ResultsFile resumed(scratch.write("out.csv", cut), OpenMode::resume);
    EXPECT_EQ(resumed.mended(), cut.size() > first_end);
    if (resumed.rows().empty()) resumed.append(a);
    resumed.append(b);
    EXPECT_EQ(scratch.read("out.csv"), complete_file);
  }
}

TEST_F(Files, AFileInAnotherEncodingIsNotResumedOrChanged) {
  a.message = "MU";
  std::string windows = format_results(Rows{a}), utf16 = "\xFF\xFE";
  for (const char each : windows) utf16.append({each, '\0'});
  windows.replace(windows.find("MU"), 2, "\xB5");
  for (const std::string& bytes : {windows, utf16}) {
    EXPECT_THAT([&] { ResultsFile(scratch.write("out.csv", bytes), OpenMode::resume); },
                ThrowsMessage<InputError>(HasSubstr("this is not UTF-8 text")));
    EXPECT_EQ(scratch.read("out.csv"), bytes);
  }
}

TEST_F(Files, ARevisionIsSavedAndLaterRowsFollowIt) {
  ResultsFile results(out, OpenMode::create);
  results.append(a);
  results.append(b);
  results.revise([&](Row& row) { return row.id == a.id && !(row.message = "revised").empty(); });
  results.append(c);
  a.message = "revised";
  EXPECT_EQ(read_results(out), (Rows{a, b, c}));
}

TEST_F(Files, ResumingKeepsAUserColumn) {
  scratch.write("out.csv", "Note;step_ms;status;backend;case\r\nmine;0,5;ok;onednn;" + a.id + "\r\n");
  ResultsFile(out, OpenMode::resume).append(b);
  const Rows rows = read_results(out);
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0].step_ms, 0.5);
  EXPECT_EQ(rows[0].extras.at(0).second, "mine");
  EXPECT_EQ(rows[1].id, b.id);
}

TEST_F(Files, AFailedWriteIsAnErrorAndChangesNothing) {
  const std::string before = format_results(Rows{a});
  {
    const SizeLimit limit(before.size() + 10);
    const auto fails = ThrowsMessage<std::runtime_error>(HasSubstr("out.csv: cannot write"));
    EXPECT_THAT(
        [&] {
          ResultsFile results(out, OpenMode::create);
          results.append(a);
          results.append(b);
        },
        fails);
    EXPECT_THAT([&] { write_output(out, before + before); }, fails);
  }
  EXPECT_EQ(scratch.read("out.csv"), before);
  EXPECT_EQ(scratch.run("ls -A").out, "out.csv\n");
}

/// The file of a run that has two rows so far.
class Edited : public Files {
 protected:
  Edited() {
    results.append(a);
    results.append(b);
  }

  void append_after(const std::string& command) {
    ASSERT_EQ(scratch.run(command).status, 0);
    results.append(c);
    results.reconcile();
  }

  std::vector<std::string> warnings;
  ResultsFile results{out, OpenMode::create,
                      [this](const std::string& warning) { warnings.push_back(warning); }};
};

TEST_F(Edited, AnEditIsKeptAndTheNewFileIsLocked) {
  append_after("sed -i '2s/onednn/mine/' out.csv");
  a.backend = "mine";
  EXPECT_EQ(read_results(out), (Rows{a, b, c}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("out.csv was changed during the run; the changes are kept")));
  EXPECT_THROW(write_output(out, "text"), InputError);
  EXPECT_EQ(scratch.run("ls -A").out, "out.csv\n");
}

TEST_F(Edited, AnEditInPlaceSurvivesTheRemovalOfARow) {
  ASSERT_EQ(scratch.run("text=$(sed 2s/grid/mine/ out.csv); echo \"$text\" >out.csv").status, 0);
  results.append(c, [&](const Row& row) { return row.id == b.id; });
  a.sweep = "mine";
  EXPECT_EQ(read_results(out), (Rows{a, c}));
}

TEST_F(Edited, AnOlderCopyWithANewColumnGetsTheLaterRowsBack) {
  append_after("sed '1s/^/note,/; 2s/^/mine,/; 3d' out.csv | tee copy >new && mv new out.csv");
  a.extras = {{"note", "mine"}};
  b.extras = c.extras = {{"note", ""}};
  EXPECT_EQ(read_results(out), (Rows{a, b, c}));
  EXPECT_EQ(scratch.read("out.csv.edited"), scratch.read("copy"));
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("gets back 1 row"), HasSubstr("out.csv.edited"))));
}

TEST_F(Edited, RowsOfAnotherRunAreJoined) {
  Row other = a;
  other.run_id = "other";
  file("other.csv", {other});
  append_after("cp other.csv out.csv");
  EXPECT_EQ(read_results(out), (Rows{other, a, b, c}));
}

TEST_F(Edited, ARemovedOrTruncatedFileIsWrittenAgain) {
  for (const char* command : {"truncate -s 900 out.csv", ": >out.csv", "rm out.csv", "mv out.csv old.csv",
                              "cp out.csv new && mv new out.csv"}) {
    warnings.clear();
    ASSERT_EQ(scratch.run(command).status, 0) << command;
    results.reconcile();
    EXPECT_EQ(read_results(out), (Rows{a, b})) << command;
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("during the run"))) << command;
  }
}

TEST_F(Edited, ARemovedFolderIsMadeAgain) {
  std::filesystem::remove_all(scratch.path());
  results.reconcile();
  EXPECT_EQ(read_results(out), (Rows{a, b}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("out.csv was removed during the run")));
}

TEST_F(Edited, OtherContentIsLeftAloneAndTheRowsAreRescued) {
  append_after("echo my notes >out.csv; echo earlier >out.csv.rescued");
  EXPECT_EQ(scratch.read("out.csv") + scratch.read("out.csv.rescued"), "my notes\nearlier\n");
  EXPECT_EQ(results.path().filename(), "out.csv.rescued-2");
  EXPECT_EQ(read_results(results.path()), (Rows{a, b, c}));
}

TEST_F(Edited, AnotherRunThatTookTheNameKeepsIt) {
  std::filesystem::remove(out);
  const ResultsFile second(out, OpenMode::create);
  results.append(c);
  EXPECT_EQ(read_results(out), Rows{});
  EXPECT_EQ(read_results(results.path()), (Rows{a, b, c}));
}

TEST_F(Files, ResumingOpensTheFileOnce) {
  file("out.csv", {a});
  const Descriptor watcher(inotify_init1(IN_NONBLOCK));
  // Closes are watched too, as the kernel coalesces consecutive equal events.
  ASSERT_GE(inotify_add_watch(watcher.get(), out.c_str(), IN_OPEN | IN_CLOSE), 0);
  const ResultsFile resumed(out, OpenMode::resume);
  EXPECT_EQ(resumed.rows(), Rows{a});
  std::array<char, 10 * sizeof(inotify_event)> events{};
  EXPECT_EQ(read(watcher.get(), events.data(), events.size()), sizeof(inotify_event));
}

TEST_F(Files, NoOutputMayBeAnInputUnderAnyName) {
  const std::string config =
      "# estimated_s\nsweeps: {model: fc, layers: 1, nodes: 2, input: 2, output: 2, batch: 1}\n";
  scratch.write("my.yaml", config);
  file("a.csv", {a});
  ASSERT_EQ(scratch.run("ln -s my.yaml soft && ln my.yaml hard").status, 0);
  for (const char* command :
       {"run my.yaml --overwrite -o my.yaml", "run my.yaml --overwrite -o soft",
        "run soft --overwrite -o hard", "run nightly --backend mine=./my.yaml --overwrite -o hard",
        "plan my.yaml -o soft", "profile my.yaml -o hard", "merge a.csv --config my.yaml --overwrite -o soft",
        "submit my.yaml --resume -o hard"}) {
    const auto outcome = scratch.run(std::string("dnnsweep ") + command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr("is also an input")) << command;
    ASSERT_EQ(scratch.read("my.yaml") + scratch.read("hard"), config + config) << command;
  }
  EXPECT_EQ(scratch.run("dnnsweep merge a.csv -o a.csv").status, 0);
  EXPECT_EQ(read_results(scratch.path() / "a.csv"), Rows{a});
}

TEST_F(Files, EveryReaderHasALimit) {
  for (const char* command :
       {"merge /dev/zero", "report /dev/zero -o out.html", "compare /dev/zero /dev/null",
        "import /dev/zero --platform v100", "plan /dev/zero"}) {
    const auto outcome = scratch.run(std::string("dnnsweep ") + command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr("/dev/zero: the device is over the limit of")) << command;
  }
  EXPECT_THAT(scratch.run("truncate -s 5G big.csv; dnnsweep merge big.csv").err,
              HasSubstr("big.csv: the file is over the limit of 4.00 GB"));
}

TEST_F(Files, OutOfMemoryGivesAClearError) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the address sanitizer cannot run under a limit on virtual memory";
#endif
  const auto outcome = scratch.run("truncate -s 3G big.csv; ulimit -v 1000000; dnnsweep merge big.csv");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("there is not enough memory"));
}

}  // namespace
}  // namespace dnnsweep
