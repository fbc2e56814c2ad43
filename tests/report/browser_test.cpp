// What the page shows in Chromium.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "tests/report/report_fixture.hpp"

namespace dnnsweep {
namespace {

using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::Pointwise;
using namespace dnnsweep::testing;

using Json = nlohmann::json;
using Numbers = std::vector<double>;
using Words = std::vector<std::string>;

class Browser : public Report {
 protected:
  void SetUp() override {
    const std::string found = folder.run("type -P chromium chromium-browser google-chrome").out;
    if (found.empty()) GTEST_SKIP() << "there is no Chromium on PATH";
    chromium_ = found.substr(0, found.find('\n'));
  }

  /// Makes the report, and keeps what probe.js saw of it.
  void open(const Rows& rows, const std::string& more = "", const std::string& query = "") {
    const Outcome made = report(rows, more);
    ASSERT_EQ(made.status, 0) << made.err;
    std::string page = folder.read("report.html");
    page.insert(page.find("<title>"),
                "<script>" + read_file(source_dir() / "tests/report/probe.js") + "</script>");
    const Outcome shown = folder.run(fmt::format(
        "{} --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND' "
        "--user-data-dir=user "
        "--window-size=1400,1000 --virtual-time-budget=60000 {} --dump-dom {}",
        shell_word(chromium_), geteuid() == 0 ? "--no-sandbox" : "",
        shell_word("file://" + folder.write("probed.html", page).string() + query)));
    const std::size_t start = shown.out.find("{\"");
    ASSERT_NE(shown.out.find("<script id=\"seen\""), std::string::npos) << shown.err;
    seen = Json::parse(shown.out.substr(start, shown.out.rfind('}') + 1 - start));
    EXPECT_THAT(seen["errors"].get<Words>(), IsEmpty());
    EXPECT_THAT(seen["requests"].get<Words>(), IsEmpty());
    ASSERT_TRUE(seen.contains("figures")) << "the page was never finished";
  }

  Words figures() const {
    Words ids;
    for (const auto& [id, figure] : seen.at("figures").items()) ids.push_back(id);
    return ids;
  }
  const Json& figure(const std::string& id) const { return seen.at("figures").at(id); }
  Words labels(const std::string& id) const { return figure(id).at("labels").get<Words>(); }

  /// The x or y of the points of a figure's trace.
  Numbers along(const std::string& id, const std::string& trace_name, const char* axis) const {
    Numbers values;
    for (const Json& trace : figure(id).at("traces")) {
      if (trace.value("name", "") != trace_name) continue;
      for (const Json& value : trace.at(axis)) {
        if (!value.is_null()) values.push_back(value);
      }
    }
    return values;
  }

  Json seen;

 private:
  std::string chromium_;
};

auto are(const Numbers& expected) {
  return Pointwise(DoubleNear(1e-4 * std::ranges::max(expected)), expected);
}

TEST_F(Browser, LeavesMismatchesOutOfTheSpeedups) {
  ASSERT_NO_FATAL_FAILURE(open(with_mismatches(), "", "?platform=new+fp32&x=batch&y=nodes"));
  EXPECT_THAT(figure("fc-train-speedup").at("caption").get<std::string>(),
              HasSubstr("in 4 of 6 cases. The geometric mean is 1.19"));
  EXPECT_THAT(labels("fc-train-fastest"), Not(Contains(HasSubstr("3.0×"))));
}

TEST_F(Browser, DrawsTheExpectedPointsOfTwoPlatforms) {
  const Rows rows = two_platforms();
  ASSERT_NO_FATAL_FAILURE(open(rows, "", "?platform=new+fp32&x=batch&y=nodes"));
  EXPECT_THAT(figures(),
              ElementsAre("compared-speedup", "fc-train-batch", "fc-train-fastest", "fc-train-roofline",
                          "fc-train-speedup", "fc-train-speedup-weights", "fc-train-throughput",
                          "fc-train-utilisation", "fc-train-utilisation-weights"));

  // 1,000 examples a second with one layer, and 333 with three.
  EXPECT_EQ(figure("fc-train-throughput")["traces"][0]["text"],
            Json::parse(R"([["667","667","667"],["667","667",""]])"));
  EXPECT_THAT(labels("fc-train-throughput"), Contains("OOM"));
  EXPECT_THAT(figure("fc-train-throughput")["caption"].get<std::string>(),
              HasSubstr("the median over layers"));

  const Row &small = rows[5], &deep = rows[17];  // those of `new` at a batch of 4
  EXPECT_EQ(figure("fc-train-roofline")["markers"], 10);
  EXPECT_THAT(along("fc-train-roofline", "4", "x"), are({*small.intensity, *deep.intensity}));
  EXPECT_THAT(along("fc-train-roofline", "4", "y"),
              are({1e9 * *small.gflops_per_s, 1e9 * *deep.gflops_per_s}));
  EXPECT_DOUBLE_EQ(along("fc-train-roofline", "roof", "x").at(1), 100.0 / 20);
  EXPECT_DOUBLE_EQ(along("fc-train-roofline", "roof", "y").at(1), 100e9);
  EXPECT_THAT(figure("fc-train-roofline")["tooltip"].get<std::string>(), HasSubstr(rows[1].id));

  EXPECT_THAT(along("fc-train-speedup", "4", "x"), are({565, 625}));
  EXPECT_THAT(along("fc-train-speedup", "4", "y"), are({0.75, 0.75}));
  EXPECT_THAT(along("fc-train-speedup", "1", "y"), are({3, 3, 3, 3}));
  EXPECT_EQ(figure("compared-speedup")["markers"], 10);
  EXPECT_THAT(labels("fc-train-fastest"), IsSupersetOf({"B 3.0×", "B 1.5×", "A 1.3×", "A"}));
}

TEST_F(Browser, DrawsRealModelsDecodingThreadsTrendsAndEnergy) {
  Rows rows;
  for (const int threads : {1, 2}) {
    for (const std::string& id :
         {fc_id(8, 1), std::string("resnet50/batch=1"), std::string("mobilenet/batch=1")}) {
      rows.push_back(on_day(timed_row(id, "cpu", threads == 1 ? 600 : 400), 9));
      rows.back().threads = threads;
    }
  }
  rows.push_back(on_day(rows[3], 1));
  rows.back().step_ms = 500;
  for (const int batch : {1, 8}) {
    const auto id =
        fmt::format("transformer/layers=1/embedding=8/length=4/vocab=9/heads=2/batch={}/decode", batch);
    rows.push_back(timed_row(id, "gpu", 4));
    rows.back().joules_per_step = 0.5;
  }
  ASSERT_NO_FATAL_FAILURE(open(rows));
  for (const char* id : {"all-roofline", "fc-train-roofline", "fc-train-speedup", "real-world-train-roofline",
                         "real-world-train-speedup"}) {
    EXPECT_THAT(labels(id), IsSupersetOf({"resnet50", "mobilenet"})) << id;
  }
  EXPECT_THAT(along("fc-train-threads", "", "y"), are({1, 1.5}));
  EXPECT_THAT(along("fc-train-trend", "speed", "y"), are({1, 1.25}));
  EXPECT_THAT(along("transformer-decode-batch", "", "x"), are({1, 8}));
  EXPECT_THAT(along("transformer-decode-batch", "", "y"), are({250, 2000}));
  EXPECT_THAT(labels("transformer-decode-batch"), Contains("Throughput (tokens/s)"));
  EXPECT_THAT(along("transformer-decode-energy", "gpu fp32", "y"), are({2, 16}));
  EXPECT_THAT(figures(), Not(Contains("fc-train-energy")));
}

TEST_F(Browser, DrawsTokenRatesAndTheTimeToTheFirstTokenForEachPrecision) {
  Rows rows;
  for (const char* mode : {"prefill", "decode"}) {
    for (const int layers : {1, 2}) {
      for (const auto& [length, batch] : {std::pair(4, 1), {16, 1}, {4, 8}}) {
        const std::string id =
            fmt::format("llama/layers={}/embedding=8/length={}/vocab=9/heads=2/feed_forward=8/batch={}/{}",
                        layers, length, batch, mode);
        const double ms = layers * (length + 4.0);
        rows.push_back(timed_row(id, "cpu", ms));
        rows.push_back(timed_row(id + "/bf16", "cpu", ms / 2));
      }
    }
  }
  ASSERT_NO_FATAL_FAILURE(open(rows));
  EXPECT_THAT(along("llama-decode-tokens-batch", "cpu fp32", "x"), are({1, 8}));
  EXPECT_THAT(along("llama-decode-tokens-batch", "cpu fp32", "y"), are({125, 1000}));
  EXPECT_THAT(along("llama-decode-tokens-context", "cpu bf16", "x"), are({4, 16}));
  EXPECT_THAT(along("llama-decode-tokens-context", "cpu bf16", "y"), are({250, 100}));
  EXPECT_THAT(along("llama-prefill-tokens-batch", "cpu fp32", "y"), are({500, 4000}));
  EXPECT_THAT(along("llama-prefill-tokens-context", "cpu fp32", "y"), are({500, 800}));
  EXPECT_THAT(along("llama-prefill-first-token", "cpu fp32", "y"), are({8, 20}));
  EXPECT_THAT(along("llama-prefill-first-token", "cpu bf16", "y"), are({4, 10}));
  EXPECT_THAT(figures(), Not(Contains("llama-decode-first-token")));
}

TEST_F(Browser, ShowsModelsByTheirNames) {
  const std::string name = "<b>big</b><img src=x>";
  Rows rows;
  for (const int layers : {1, 2, 3}) {
    for (const int batch : {1, 2}) {
      const std::string id =
          fmt::format("llama/layers={}/embedding=8/length=4/vocab=9/heads=2/feed_forward=8/batch={}/decode",
                      layers, batch);
      rows.push_back(timed_row(id, "old", 4));
      rows.push_back(timed_row(id, "new", 4.0 / (layers * batch)));
      rows.back().spec.name = layers == 1 ? "small" : name;
    }
  }
  ASSERT_NO_FATAL_FAILURE(open(rows));
  EXPECT_EQ(seen["foreign"], 0);
  EXPECT_THAT(seen["findings"].get<Words>(),
              Contains(HasSubstr("gains most in " + name + "/layers=3/length=4/batch=2/decode")));
  EXPECT_THAT(seen["cells"].get<Words>(), Contains("small/length=4/batch=1/decode"));
  EXPECT_THAT(labels("llama-decode-throughput"), IsSupersetOf(Words{"small", name}));
}

TEST_F(Browser, DrawsProfilesAndKeepsNamesAsText) {
  const std::string name = "</script><img src=x><b>b</b>&amp;%{x}{{y}}";
  folder.write("<i>.csv",
               fmt::format("case,backend,node,op,direction,kernel,time_ms,flops,bytes,step_ms\n"
                           "{0},{1},{1},{1},forward,{1},3,6000000,2000000,4\n{0},{1},,,update,k,1,,8,4\n",
                           fc_id(8, 1), name));
  Rows rows = two_platforms();
  for (Row& row : rows) {
    if (row.backend == "new") row.backend = row.device = row.message = name;
    row.joules_per_step = 1;
  }
  ASSERT_NO_FATAL_FAILURE(open(rows, "'<i>.csv' --title " + shell_word(name)));
  EXPECT_EQ(seen["foreign"], 0);
  EXPECT_THAT(seen["findings"].get<Words>(), Contains(HasSubstr(name + " fp32 is faster")));
  EXPECT_THAT(seen["cells"].get<Words>(), Contains(name + " fp32"));
  for (const char* id : {"fc-train-fastest", "fc-train-energy", "operations-time", "operations-roofline"}) {
    EXPECT_THAT(labels(id), Contains(HasSubstr(name))) << id;
  }
  EXPECT_THAT(figure("operations-roofline")["tooltip"].get<std::string>(),
              HasSubstr(name + " forward" + name));

  EXPECT_THAT(along("operations-time", "update", "x"), are({25}));
  EXPECT_THAT(along("operations-layers", "forward", "x"), are({3, 0}));
  EXPECT_EQ(figure("operations-roofline")["traces"][0]["x"], Json::array({3}));
  EXPECT_EQ(figure("operations-roofline")["traces"][0]["y"], Json::array({2e9}));
}

TEST_F(Browser, DrawsScalingCommunicationAndFeeding) {
  Rows rows{timed_row(fc_id(8, 4), "a", 10), timed_row(fc_id(8, 8) + "/ranks=2", "a", 12.5),
            timed_row(fc_id(8, 4) + "/ranks=2", "a", 8), timed_row(fc_id(8, 4) + "/feed=serial", "a", 20)};
  rows[1].exposed_comm_ms = 2.5;
  rows[3].exposed_feed_ms = 10;
  rows[3].gflops_per_s = 30;
  ASSERT_NO_FATAL_FAILURE(open(rows));
  EXPECT_THAT(along("fc-train-weak-scaling", "4", "y"), are({1, 0.8}));
  EXPECT_THAT(along("fc-train-strong-scaling", "4", "y"), are({1, 0.625}));
  EXPECT_THAT(along("fc-train-communication", "", "y"), are({0.2}));
  EXPECT_THAT(along("fc-train-feeding", "serial", "x"), are({0.5}));
  EXPECT_THAT(along("fc-train-feeding", "serial", "y"), are({0.3}));
}

TEST_F(Browser, ListsACellsCasesInATableThatSortsAndFilters) {
  ASSERT_NO_FATAL_FAILURE(open(two_platforms(), "", "?platform=new+fp32&x=batch&y=nodes"));
  const Json& table = seen["table"];
  EXPECT_TRUE(table["open"]);
  EXPECT_THAT(table["clicked"].get<Words>(),
              ElementsAre(HasSubstr(fc_id(5, 1, 1)), HasSubstr(fc_id(5, 1, 3))));
  EXPECT_THAT(table["descending"].get<Words>(), ElementsAre("3", "1"));
  EXPECT_THAT(table["filtered"].get<Words>(), ElementsAre(HasSubstr(fc_id(10, 4, 1))));
}

TEST_F(Browser, MarksFailuresAndTiesAndKeepsSmallPercentages) {
  Rows rows;
  for (const auto& [batch, first, second] : {std::tuple(1, 1.0, 1.02), {2, 0.5, 2.0}, {4, 0.5, 0.5}}) {
    for (const auto& [layers, ms] : {std::pair(1, first), {2, second}}) {
      rows.push_back(timed_row(fc_id(8, batch, layers), "a", 1));
      rows.push_back(timed_row(fc_id(8, batch, layers), "b", ms));
    }
    rows.push_back(timed_row(fc_id(16, batch, 1), "a", 1));
  }
  rows.push_back(untimed_row(fc_id(16, 1, 2), "a", Status::failed, "lost"));
  for (Row& row : rows) row.gflops_per_s = row.spec[Key::batch] == 4 ? 120 : 0.15;
  ASSERT_NO_FATAL_FAILURE(open(rows, "", "?platform=a+fp32&x=batch&y=nodes&fc-train-fastest.y=layers"));
  EXPECT_EQ(figure("fc-train-utilisation")["traces"][0]["text"][1], Json({"0.15%*", "0.15%", "120%"}));
  EXPECT_EQ(std::ranges::count(labels("fc-train-fastest"), "tie"), 2);
  EXPECT_THAT(along("fc-train-roofline", "ridge", "x"), are({5, 5}));
  EXPECT_THAT(figure("fc-train-roofline")["caption"].get<std::string>(), HasSubstr("Points above the peak"));

  // With two wins each over nodes, a cell is a tie whatever the order of the rows.
  for (const int nodes : {32, 64}) {
    rows.push_back(timed_row(fc_id(nodes, 8, 1), "a", 1));
    rows.push_back(timed_row(fc_id(nodes, 8, 1), "b", nodes == 32 ? 0.5 : 2));
  }
  ASSERT_NO_FATAL_FAILURE(open(rows, "", "?x=batch&y=layers"));
  EXPECT_EQ(std::ranges::count(labels("fc-train-fastest"), "tie"), 3);
}

TEST_F(Browser, KeepsTheCellKeyApartFromTheSummaryAndItsSettingsInTheAddress) {
  Rows rows;
  for (const char* cell : {"gru", "lstm"}) {
    for (const int size : {0, 1, 2, 3, 4, 5, 6, 7}) {
      const auto id = fmt::format("rnn/{}/layers={}/embedding={}/length=2/vocab=4/batch={}", cell,
                                  1 + size % 2, 4 + size / 2 % 2, 1 + size / 4);
      rows.push_back(timed_row(id, "a", 1));
    }
  }
  ASSERT_NO_FATAL_FAILURE(
      open(rows, "", "?rnn-train-throughput.cell=lstm&rnn-train-throughput.summary=best"));
  EXPECT_THAT(figure("rnn-train-throughput")["caption"].get<std::string>(),
              HasSubstr("the best over embedding. Fixed: cell = lstm"));
  EXPECT_THAT(figure("rnn-train-utilisation")["caption"].get<std::string>(),
              HasSubstr("the median over cell and embedding"));
  EXPECT_THAT(seen["address"].get<std::string>(), HasSubstr("rnn-train-utilisation.x="));
}

TEST_F(Browser, DrawsTheParetoFrontAndTheCost) {
  Rows rows;
  for (const auto& [backend, batch, ms] :
       {std::tuple("a", 1, 2.0), {"a", 8, 4.0}, {"b", 1, 1.0}, {"b", 8, 5.0}}) {
    rows.push_back(timed_row(fc_id(8, batch) + "/infer", backend, ms));
    rows.back().p99_ms = 2 * ms;
  }
  ASSERT_NO_FATAL_FAILURE(open(rows, "--price a=3600"));
  EXPECT_THAT(along("fc-infer-latency", "Pareto front", "x"), are({2, 8}));
  EXPECT_THAT(along("fc-infer-latency", "Pareto front", "y"), are({1000, 2000}));
  EXPECT_THAT(along("fc-infer-cost", "a fp32", "y"), are({500, 2000}));
}

TEST_F(Browser, NoLabelsCollideOnSmallScreens) {
  Rows rows;
  for (int batch = 64; batch <= 16384; batch *= 2) {
    for (int nodes = 32; nodes <= 8192; nodes *= 2) {
      rows.push_back(timed_row(fc_id(nodes, batch), "a", 1 + nodes * 0.1));
      rows.push_back(timed_row(fc_id(nodes, batch), "b", 1 + batch * 0.01));
    }
  }
  for (const char* width : {"1024", "480", "360"}) {
    ASSERT_NO_FATAL_FAILURE(open(rows, "", fmt::format("?width={}", width)));
    for (const std::string& id : figures())
      EXPECT_THAT(figure(id)["collisions"].get<Words>(), IsEmpty()) << id << " at " << width;
  }
}

TEST_F(Browser, SavesEachChartWithWhatItShows) {
  Rows rows{timed_row(fc_id(8, 1), "a<b>", 3), timed_row(fc_id(8, 1), "new", 2)};
  const Outcome done = report(rows, "--figures 'out #1' --data 'out #1' --view 'platform=new+fp32'");
  ASSERT_EQ(done.status, 0) << done.err;
  EXPECT_EQ(folder.run("cd out*; ls | grep -v '^cases\\|^speedups' | sed 's/[.].*//' | uniq -c | xargs").out,
            "3 compared-speedup 3 fc-train-roofline 3 fc-train-speedup\n");
  EXPECT_THAT(folder.read("out #1/fc-train-speedup.csv"), HasSubstr("," + rows[0].id + ",970,1.5"));
  EXPECT_THAT(folder.read("out #1/fc-train-speedup.pdf"),
              ::testing::AllOf(::testing::StartsWith("%PDF"), HasSubstr("/Count 1\n")));
  const Outcome text = folder.run(
      R"(python3 -c 'import sys, xml.etree.ElementTree as x; print(*x.parse(sys.argv[1]).getroot().itertext())' out*/fc-train-speedup.svg)");
  for (const char* part : {"new fp32 over a<b> fp32", "Test CPU", "layers = 2, nodes = 8",
                           "Above the dotted line new fp32 is faster"})
    EXPECT_THAT(text.out, HasSubstr(part)) << text.err;

  // It replaces its own figures, and no other file of that name.
  const std::string options = "--figures 'out #1' --data 'out #1' --view chart=fc-train-speedup";
  rows[0].step_ms = 4;
  EXPECT_EQ(report(rows, options).status, 0);
  folder.write("out #1/fc-train-roofline.pdf", "%PDF mine");
  EXPECT_EQ(report(rows, "--figures 'out #1' --view 'chart=fc-train-roofline&platform=new+fp32'").status, 2);
}

TEST_F(Browser, SavesTheChosenChartsAtAGivenSize) {
  const std::string profile = "resnet50/batch=1,onednn,Chip,2,forward,k,1,1\n";
  folder.write("p.csv", "case,backend,device,threads,direction,kernel,time_ms,step_ms\n" + profile);
  const std::string options = "p.csv --figures out --size 3x2in --charts ";
  const Outcome done = report(two_platforms(), options + "'*-time,fc-train-roofline-B'");
  ASSERT_EQ(done.status, 0) << done.err;
  EXPECT_EQ(folder.run("cd out; echo *.svg").out, "fc-train-roofline-B.svg operations-time.svg\n");
  EXPECT_THAT(folder.read("out/fc-train-roofline-B.svg"), HasSubstr(R"(width="288" height="192")"));
  EXPECT_THAT(folder.read("out/operations-time.svg"), HasSubstr("Chip"));
  const Outcome refused = report(two_platforms(), options + "rooflines");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("fc-train-roofline, "));
}

TEST_F(Browser, OpensOnTheTrendOfAMachinesNights) {
  ASSERT_NO_FATAL_FAILURE(open(nights()));
  EXPECT_THAT(seen["sections"].get<Words>(), ElementsAre("findings", "history", "platforms", "fc-train"));
  EXPECT_THAT(along("history-trend", "speed", "y"), are({1, 1, 1 / 2.7, 1, 1}));
  EXPECT_THAT(labels("history-trend"), Contains(HasSubstr("SSE41")));
}

TEST_F(Browser, KeepsOneDirectionAndOneColourWhicheverPlatformIsChosen) {
  Rows rows{timed_row("resnet50/batch=1", "first", 1)};
  std::ranges::move(two_platforms(), std::back_inserter(rows));
  ASSERT_NO_FATAL_FAILURE(open(rows, "--price 1", "?platform=old+fp32"));
  EXPECT_THAT(along("fc-train-speedup", "1", "y"), are({3, 3, 3, 3}));
  EXPECT_EQ(figure("fc-train-fastest")["colours"]["C: new fp32"],
            figure("fc-train-cost")["colours"].at("new fp32"));
}

TEST_F(Browser, ReturnsToItsPlaceAndSavesAChartAsItIsOnScreen) {
  ASSERT_NO_FATAL_FAILURE(open(two_platforms(), "", "?visited=fc-train-roofline"));
  EXPECT_NEAR(seen["visited"]["top"].get<double>(), -40, 1);
  EXPECT_LT(seen["visited"]["markers"], figure("fc-train-roofline")["markers"]);
  EXPECT_EQ(seen["visited"]["savedMarkers"], seen["visited"]["markers"]);
  EXPECT_EQ(seen["visited"]["savedTicks"], seen["visited"]["ticks"]);
}

TEST_F(Browser, ShowsOneRow) {
  const Row row = timed_row(fc_id(8, 1), "a", 2.5);
  ASSERT_NO_FATAL_FAILURE(open({row}));
  EXPECT_THAT(seen["sections"].get<Words>(), ElementsAre("findings", "platforms", "fc-train"));
  EXPECT_THAT(figures(), ElementsAre("fc-train-roofline"));
  EXPECT_EQ(figure("fc-train-roofline")["markers"], 1);
  EXPECT_THAT(seen["cells"].get<Words>(), IsSupersetOf(Words{row.id, "2.5"}));
}

TEST_F(Browser, ShowsFailedRowsAlone) {
  ASSERT_NO_FATAL_FAILURE(open({untimed_row(fc_id(8, 1), "a", Status::crashed, "signal 11"),
                                untimed_row(fc_id(8, 2), "a", Status::out_of_memory, "too large")}));
  EXPECT_THAT(seen["findings"].get<Words>(), ElementsAre(HasSubstr("No case was timed")));
  EXPECT_THAT(seen["cells"].get<Words>(), IsSupersetOf({HasSubstr("signal 11"), HasSubstr("too large")}));
  EXPECT_THAT(labels("fc-train-throughput"), IsSupersetOf({"failed", "OOM"}));
}

TEST_F(Browser, SlowShowsAHundredThousandRows) {
  Rows rows;
  for (int i = 0; i < 50'000; ++i) {
    const std::string id = fc_id(8 + i % 100, 1 + i / 100 % 100, 1 + i / 10'000);
    rows.push_back(timed_row(id, "old", 4));
    rows.push_back(timed_row(id, "new", 2));
  }
  ASSERT_NO_FATAL_FAILURE(open(rows));
  EXPECT_THAT(seen["findings"].get<Words>(), Contains(HasSubstr("in 50,000 of 50,000 common cases")));
  EXPECT_NEAR(figure("fc-train-roofline")["markers"].get<double>(), 3000, 10);
  EXPECT_THAT(figure("fc-train-roofline")["caption"].get<std::string>(),
              HasSubstr("50,000 cases. An even sample"));
}

}  // namespace
}  // namespace dnnsweep
