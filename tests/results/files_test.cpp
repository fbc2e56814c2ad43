// Results on the disk: the file of a run, and merging.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/inotify.h>
#include <sys/resource.h>

#include "suite/io/descriptor.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/results/merge.hpp"
#include "suite/results/results_file.hpp"
#include "tests/results/rows.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::measured_row;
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

class Files : public ::testing::Test {
 protected:
  std::string file(const std::string& name, const Rows& rows) const {
    return scratch.write(name, format_results(rows));
  }

  testing::Scratch scratch;
  std::filesystem::path out = scratch.path() / "out.csv";
  Row a = measured_row(1);
  Row b = measured_row(2);
  Row c = measured_row(3);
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

using Merge = Files;

Rows rows_of(const Merged& merged) {
  Rows rows;
  for (const Row* row : merged.rows) rows.push_back(*row);
  return rows;
}

TEST_F(Merge, ComparesTimesAsInstants) {
  b = a;
  b.step_ms = 2;
  const auto merged = [&](const char* first, const char* second) {
    a.time = first;
    b.time = second;
    return merge_results({file("a.csv", {a}), file("b.csv", {b})});
  };
  for (const auto& [earlier, later] : {std::pair("2026-12-27T09:00:00Z", "2026-12-27 15:00:00+00:00"),
                                       {"2026-12-27T15:00:00+09:00", "2026-12-27T09:00:00Z"},
                                       {"2026-12-27T09:00:00Z", "2026-12-27T09:00:00.5Z"},
                                       {"1/2/2026 9:00", "1/2/2026 15:00"},
                                       {"", "12/27/2026 3:00 PM"}}) {
    EXPECT_EQ(rows_of(merged(earlier, later)).at(0).step_ms, 2) << later;
    EXPECT_EQ(rows_of(merged(later, earlier)).at(0).step_ms, a.step_ms) << later;
  }
  EXPECT_THAT(merged("1/2/2026", "2/1/2026").warnings.at(1), HasSubstr("unclear which time is later"));
}

TEST_F(Merge, DeviceIdsAndALibrarysDetailsSplitNothing) {
  a.library = "oneDNN 3.13.0";
  b.library = "oneDNN 3.13.0 (commit abc1234, file 0123456789ab)";
  b.device_id = "0-1";
  EXPECT_THAT(merge_results({file("0.csv", {a, b})}).warnings, ElementsAre());
  c = b;
  c.device_id = "2-3";
  EXPECT_EQ(rows_of(merge_results({file("0.csv", {b, c})})), Rows{b});
  a.library = "oneDNN 3.13.0 (commit abc1234, file ffffffffffff)";
  EXPECT_THAT(merge_results({file("0.csv", {a, b})}).warnings, ElementsAre(HasSubstr("mixed libraries")));
}

TEST_F(Merge, CompleteShardsGiveNoWarning) {
  a.shard = "0/3";
  b.shard = "1/3";
  a.sweep_cases = b.sweep_cases = 2;
  const Merged merged = merge_results({file("0.csv", {a}), file("1.csv", {b})});
  EXPECT_EQ(rows_of(merged), (Rows{a, b}));
  EXPECT_THAT(merged.warnings, ElementsAre());
  EXPECT_THAT(merged.gaps, ElementsAre());
}

TEST_F(Merge, FindsWhatIsMissing) {
  a.shard = "1/3";
  EXPECT_THAT(merge_results({file("1.csv", {a})}).gaps, ElementsAre("missing shards of 'grid': 0/3, 2/3"));
  a.shard = "0/1";
  a.sweep_cases = 3;
  const std::string truncated = scratch.write("0.csv", format_results(Rows{a}) + b.id);
  const Merged merged = merge_results({truncated, scratch.write("empty.csv", "")});
  EXPECT_THAT(merged.warnings, ElementsAre(HasSubstr("0.csv ends in the middle"), HasSubstr("has no rows")));
  EXPECT_THAT(merged.gaps, ElementsAre(HasSubstr("2 missing cases of the 3 of 'grid' on onednn")));
  EXPECT_THAT(merge_results({truncated}, {a.spec, b.spec, c.spec}).gaps,
              ElementsAre(fmt::format("2 missing cases on onednn (2 threads):\n  {}\n  {}", b.id, c.id)));
  EXPECT_THAT(merge_results({file("1.csv", {a, b})}, {a.spec}).warnings,
              ElementsAre("1 row not in the config:\n  " + b.id));
}

TEST_F(Merge, KeepsTheBestOfDuplicateRowsInEitherOrder) {
  Row crashed = a;
  crashed.status = Status::crashed;
  crashed.device = "";
  Row later = b;
  crashed.time = later.time = "2026-02-01T00:00:00Z";
  const std::string first = file("first.csv", {a, b});
  const std::string second = file("second.csv", {crashed, later});
  for (const Merged& merged : {merge_results({first, second}), merge_results({second, first})}) {
    EXPECT_EQ(rows_of(merged), (Rows{a, later}));
    EXPECT_THAT(merged.warnings, ElementsAre(AllOf(HasSubstr("2 duplicate cases"), HasSubstr(b.id),
                                                   HasSubstr("not the crashed row of " + second))));
  }
}

TEST_F(Merge, KeepsTheRowsOfEachHostAndCard) {
  a.threads.reset();
  std::tie(a.host, a.device_id) = std::pair("n1", "GPU-0");
  b = c = a;
  b.host = "n2";
  c.device_id = "GPU-1";
  Row crashed = a;
  std::tie(crashed.host, crashed.status, crashed.device) = std::tuple("n3", Status::crashed, "");
  const Merged merged = merge_results({file("a.csv", {a}), file("b.csv", {b, crashed}), file("c.csv", {c})});
  EXPECT_EQ(rows_of(merged), (Rows{a, b, crashed, c}));
  EXPECT_THAT(merged.warnings, ElementsAre());

  file("fleet.csv", {a, crashed});
  EXPECT_THAT(scratch.run("dnnsweep merge a.csv c.csv -o fleet.csv").err,
              HasSubstr("1 row that would be lost"));

  // A failure on one card is not retried by a row of another card.
  crashed = a;
  crashed.status = Status::crashed;
  file("card.csv", {crashed});
  EXPECT_EQ(scratch.run("dnnsweep merge c.csv -o card.csv").status, 2);
  EXPECT_EQ(scratch.run("dnnsweep merge a.csv -o card.csv").status, 0);
}

TEST_F(Merge, AShardsFailureGivesWayToARetryOnAnotherHost) {
  a.host = "n2";
  Row crashed = a;
  std::tie(crashed.host, crashed.status, crashed.shard) = std::tuple("n1", Status::crashed, "0/1");
  const std::vector files{file("0.csv", {crashed}), file("retry.csv", {a})};
  EXPECT_EQ(rows_of(merge_results(files)), Rows{a});
  EXPECT_EQ(rows_of(merge_results(files, {}, RetriedElsewhere::keep)), (Rows{crashed, a}));
  EXPECT_EQ(scratch.run("dnnsweep merge 0.csv retry.csv -o 0.csv").status, 0);
}

TEST_F(Merge, TheCommandListsEachDuplicateOnALineOfItsOwn) {
  Rows rows;
  for (int batch = 1; batch <= 120; ++batch) rows.push_back(measured_row(batch));
  file("a.csv", rows);
  file("b.csv", rows);
  EXPECT_EQ(
      scratch.run("dnnsweep merge a.csv b.csv -o out.csv 2>&1 | grep -c '^  fc/[^:]*: kept [^:]*$'").out,
      "120\n");
}

TEST_F(Merge, KeepsEachPlatformsRowAndWarnsOfMixedRows) {
  b = c = a;
  b.device = "Other";
  c.threads = 1;
  c.rounds = 9;
  const Merged merged = merge_results({file("0.csv", {a, b, c})});
  EXPECT_EQ(rows_of(merged), (Rows{a, b, c}));
  EXPECT_THAT(merged.warnings,
              ElementsAre("mixed devices on onednn:\n  Chip, 2.5 GHz: 2 rows\n  Other: 1 row",
                          HasSubstr("mixed methods on onednn")));
}

TEST_F(Merge, TheCommandReplacesItsOutputOnlyWhereNothingIsLost) {
  Row crashed = b;
  crashed.status = Status::crashed;
  crashed.run_id = "earlier";
  file("a.csv", {a});
  file("b.csv", {b});
  file("out.csv", {a, crashed});
  EXPECT_EQ(scratch.run("dnnsweep merge a.csv b.csv -o out.csv").status, 0);
  const auto refused = scratch.run("dnnsweep merge a.csv -o out.csv");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("out.csv has 1 row that would be lost"));
  EXPECT_EQ(read_results(out), (Rows{a, b}));
  EXPECT_EQ(scratch.run("dnnsweep merge a.csv -o out.csv --overwrite").status, 0);
  EXPECT_EQ(read_results(out), Rows{a});
}

TEST_F(Merge, TheCommandWritesWhatThereIsAndFailsOnGaps) {
  file("a.csv", {a});
  scratch.write("grid.yaml",
                "sweeps: {model: fc, layers: 4, nodes: 8192, input: 2000, output: 1000, batch: 1}");
  EXPECT_EQ(scratch.run("dnnsweep merge a.csv --config grid.yaml").status, 0);
  const auto outcome = scratch.run("dnnsweep merge a.csv --config grid.yaml --set 'batch=[1, 2]'");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, scratch.read("a.csv"));
  EXPECT_THAT(outcome.err, HasSubstr(b.id));
  EXPECT_EQ(scratch.run("dnnsweep merge absent.csv").status, 2);
}

}  // namespace
}  // namespace dnnsweep
