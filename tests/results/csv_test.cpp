// Rows to CSV and back, also through a spreadsheet.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "suite/io/csv.hpp"
#include "suite/io/csv_table.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/results/column_table.hpp"
#include "tests/results/rows.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::measured_row;
using ::testing::Pair;

using Rows = std::vector<Row>;
using Fields = std::vector<std::string>;

/// Gives each kind of member a random value, or none.
struct RandomCells {
  std::mt19937_64 random;

  double real() {
    return *parse_real(fmt::format("{}e{}", 1 + random() % 999'999'999, int(random() % 30) - 20));
  }

  void operator()(std::string& text) {
    static const Fields pieces{"=", "+", "-", "@", "'",    "\"",  ",",  ";",
                               " ", "1", ".", "é", "日本", "nan", "\\", "x"};
    text.clear();
    for (auto count = random() % 6; count > 0; --count) text += pieces[random() % pieces.size()];
  }
  void operator()(InternedString& text) {
    std::string plain;
    (*this)(plain);
    text = plain;
  }
  void operator()(OptionalReal& number) {
    if (random() % 4 != 0) number = real();
  }
  void operator()(OptionalInteger& number) {
    if (random() % 4 != 0) number = static_cast<std::int64_t>(random() >> (1 + random() % 63));
  }
  void operator()(std::vector<double>& numbers) {
    numbers.resize(random() % 4);
    for (double& number : numbers) number = real();
  }
  void operator()(Status& status) { status = static_cast<Status>(random() % names(status).size()); }

  Row row() {
    Row row = measured_row(1 + static_cast<std::int64_t>(random() % 9999));
    row.spec.set(Key::seed, static_cast<std::int64_t>(random() >> 1));
    row.spec.set(Key::learning_rate, real() / 3);
    row.spec.set(Key::mode, choices(Key::mode)[random() % 2]);
    row.id = row.spec.id();
    for (const Column& column : row_columns()) {
      std::visit([&](auto member) { (*this)(row.*member); }, column.member);
    }
    if (!row.checksum.empty()) row.checksum.resize(checksum_size, -real());
    row.source = "imported";
    (*this)(row.extras.emplace_back("My note", "").second);
    return row;
  }
};

TEST(Csv, RandomRowsSurviveTheRoundTrip) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    RandomCells cells{std::mt19937_64(seed)};
    Rows rows(1 + seed % 8);
    for (Row& row : rows) row = cells.row();
    ASSERT_EQ(parse_results("a.csv", format_results(rows)), rows) << "seed " << seed;
  }
}

TEST(Csv, ALargeFileIsWrittenInPartsAndReadWhole) {
  Rows rows(9000, measured_row(1));
  std::vector<const Row*> pointers;
  for (Row& row : rows) {
    row.params = std::ssize(pointers);
    pointers.push_back(&row);
  }
  const testing::Scratch scratch;
  write_results(scratch.path() / "a.csv", pointers, {});
  EXPECT_TRUE(read_results(scratch.path() / "a.csv") == rows);
}

TEST(Csv, TextIsNeverAFormulaOrASecondLine) {
  EXPECT_EQ(csv_line({"=1+1", "+x", "@a", "-2+3", "\t=1", "-1.5", "a\r\nb", "say \"hi\"", "a;=1", ""}),
            "'=1+1,'+x,'@a,'-2+3,' =1,-1.5,a  b,\"say \"\"hi\"\"\",\"a;=1\",\n");
}

TEST(Csv, AListOfNumbersIsWrittenAsItIs) {
  EXPECT_EQ(csv_line({"-1.5 -2e-05 3", "-1 -A1"}), "-1.5 -2e-05 3,'-1 -A1\n");
}

TEST(Csv, WhatDoesNotApplyIsEmpty) {
  Row row = measured_row(1);
  row.spec.set(Key::mode, std::string_view("infer"));
  row.loss = std::nan("");
  const CsvTable table("a.csv", format_results(Rows{row}), {"case"});
  for (const char* name : {"heads", "optimizer", "learning_rate", "loss", "grad_norm", "memory_bytes"}) {
    ASSERT_TRUE(table.find(name).has_value()) << name;
    EXPECT_EQ(table.text(0, table.find(name)), "") << name;
  }
}

TEST(Csv, DerivedColumns) {
  Row row = measured_row(64);
  row.step_ms = 4;
  row.step_flops = 200'000'000;
  row.step_bytes = 50'000'000;
  row.peak_gflops_per_s = 200;
  row.bandwidth_gb_per_s = 40;
  derive(row);
  EXPECT_EQ(row.examples_per_s, 16'000);
  EXPECT_EQ(row.gflops_per_s, 50);
  EXPECT_EQ(row.intensity, 4);
  EXPECT_EQ(row.utilisation, 0.25);
  EXPECT_EQ(row.bound, "memory");
  row.bandwidth_gb_per_s = 60;
  derive(row);
  EXPECT_EQ(row.bound, "compute");
}

TEST(Csv, TheManualListsExactlyTheColumnsInTheirOrder) {
  const std::string manual = testing::read_file(testing::source_dir() / "docs/results.md");
  const std::size_t begin = manual.find("\n## Columns");
  const std::string section = manual.substr(begin, manual.find("\n## ", begin + 1) - begin);
  Fields listed;
  for (const std::string_view line : split(section, '\n')) {
    if (!line.starts_with("| `")) continue;
    const auto pieces = split(split(line, '|')[1], '`');
    for (std::size_t i = 1; i < pieces.size(); i += 2) listed.emplace_back(pieces[i]);
  }
  EXPECT_EQ(listed, result_columns());
}

/// Two clean rows as cells, to be changed and saved as a spreadsheet would.
class Spreadsheet : public ::testing::Test {
 protected:
  std::string& cell(std::size_t line, const std::string& column) {
    return lines.at(line).at(std::ranges::find(lines[0], column) - lines[0].begin());
  }

  std::string saved(const std::string& separator = ",", const std::string& end = "\n") const {
    std::string text;
    for (Fields fields : lines) {
      for (std::string& field : fields) {
        if (field.find_first_of(separator + "\n") != std::string::npos) field = '"' + field + '"';
      }
      text += fmt::format("{}{}", fmt::join(fields, separator), end);
    }
    return text;
  }

  static Rows read(const std::string& text) { return parse_results("a.csv", text); }

  static std::string refusal(const std::string& text) {
    try {
      read(text);
      return "accepted";
    } catch (const InputError& error) {
      return error.what();
    }
  }

  std::string refusal_with(const std::string& column, const std::string& text) {
    const std::string old = std::exchange(cell(2, column), text);
    std::string message = refusal(saved());
    cell(2, column) = old;
    return message;
  }

  const Rows clean{measured_row(64), measured_row(16384)};
  std::vector<Fields> lines{result_columns(), result_fields(clean[0]), result_fields(clean[1])};
};

TEST_F(Spreadsheet, SeparatorsLineEndsTitlesAndBlankRows) {
  EXPECT_EQ(read("\xEF\xBB\xBF" + saved(",", "\r\n")), clean);
  EXPECT_EQ(read(saved("\t", "\r")), clean);
  EXPECT_EQ(read("sep=;\nTuesday's \"run\n\n" + saved(";", ";;\n;;;\n\n")), clean);
  EXPECT_EQ(read(std::string(trimmed(saved()))), clean);
  EXPECT_EQ(read(format_results(Rows{clean[0]}) + format_results(Rows{clean[1]})), clean);
}

TEST_F(Spreadsheet, DecimalCommas) {
  for (const std::size_t line : {1, 2}) {
    for (const char* name : {"step_ms", "step_ms_min", "round_ms_min", "loss", "learning_rate"}) {
      std::ranges::replace(cell(line, name), '.', ',');
    }
  }
  cell(2, "batch") = "16.384";
  cell(2, "nodes") = "8\u202F192";
  EXPECT_EQ(read(saved(";")), clean);
  EXPECT_EQ(read(saved(",")), clean);
  EXPECT_THAT(refusal_with("step_ms", "123.456.789"),
              HasSubstr("a.csv:3: step_ms has lost its decimal point"));
}

TEST_F(Spreadsheet, ColumnsReorderedAndRecased) {
  cell(0, "step_ms") = " Step MS ";
  cell(0, "case") = "CASE";
  for (Fields& fields : lines) std::ranges::reverse(fields);
  EXPECT_EQ(read(saved()), clean);
}

TEST_F(Spreadsheet, WhatPandasAndExcelDoToNumbers) {
  cell(1, "batch") = "64.0";
  cell(1, "threads") = "2.0";
  cell(1, "heads") = cell(1, "grad_norm") = "NaN";
  cell(2, "batch") = "16,384";
  cell(2, "step_flops") = fmt::format("{:.5E}", static_cast<double>(*clean[1].step_flops));
  for (std::size_t i = 0; i < lines.size(); ++i) {
    lines[i].insert(lines[i].begin(), i == 0 ? "" : std::to_string(i - 1));
  }
  EXPECT_EQ(read(saved()), clean);
}

TEST_F(Spreadsheet, AProcessorsNumbersStayIntegers) {
  cell(1, "cpu_family") = "25.0";
  cell(1, "cpu_model") = "10";
  EXPECT_EQ(processor_of(read(saved()).at(0)), "family 25, model 10");
}

TEST_F(Spreadsheet, ExtraColumnsAreKept) {
  lines[0].insert(lines[0].begin(), "My note");
  lines[1].insert(lines[1].begin(), "two\nlines");
  lines[2].insert(lines[2].begin(), "");
  const Rows rows = read(format_results(read(saved())));
  EXPECT_THAT(rows.at(0).extras, ElementsAre(Pair("My note", "two lines")));
}

TEST_F(Spreadsheet, BadCellsAreRefusedWithTheirLine) {
  EXPECT_EQ(refusal_with("step_ms", "fast"), "a.csv:3: step_ms must be a number, not 'fast'");
  EXPECT_EQ(refusal_with("step_ms", ""), "a.csv:3: the status is ok, but step_ms is empty");
  EXPECT_EQ(refusal_with("threads", "2.5"), "a.csv:3: threads must be an integer, not '2.5'");
  EXPECT_EQ(refusal_with("batch", "3"), "a.csv:3: batch is '3', but 16384 in the id of the case");
  EXPECT_THAT(refusal_with("step_ms", "0"), HasSubstr("must be above 0"));
  EXPECT_THAT(refusal_with("step_flops", "5E+12"), HasSubstr("a.csv:3: step_flops has lost digits"));
  EXPECT_THAT(refusal_with("status", "fine"), HasSubstr("a.csv:3: status must be one of ok, "));
  EXPECT_THAT(refusal_with("format", "2"), HasSubstr("a.csv:3: the row has format 2"));
  EXPECT_THAT(refusal_with("host", "\"open"), HasSubstr("a.csv:3: a quote is not closed"));
}

TEST_F(Spreadsheet, AChecksumIsSixteenNumbers) {
  EXPECT_EQ(refusal_with("checksum", "1 2 3"),
            "a.csv:3: checksum must be 16 numbers with spaces between them, but has 3");
  EXPECT_THAT(refusal_with("checksum", "d41d8cd9"), HasSubstr("a.csv:3: checksum must be"));
  EXPECT_THAT(refusal("case,backend,status,step_ms,checksum\n" + clean[0].id + ",onednn,ok,1,1 2\n"),
              HasSubstr("a.csv:2: checksum must be 16 numbers"));

  Row diverged = clean[0];
  diverged.checksum.assign(checksum_size, 1);
  diverged.checksum[3] = std::nan("");
  EXPECT_THAT(read(format_results(Rows{diverged})).at(0).checksum, ElementsAre());
}

TEST_F(Spreadsheet, TimesComeBackInOneForm) {
  cell(1, "time") = "2026-01-02 04:04:05+01:00";
  cell(2, "time") = "02.01.2026 03:04:05";
  EXPECT_EQ(read(saved()), clean);
}

TEST_F(Spreadsheet, BadFilesAreRefusedWithTheCause) {
  EXPECT_EQ(refusal("\n"), "a.csv: the file is empty");
  EXPECT_THAT(refusal(std::string("PK\3\4\0\0x", 7)), HasSubstr("a.csv:1: this is not UTF-8 text"));
  EXPECT_THAT(refusal("case,backend,status\n"), HasSubstr("a.csv:1: no header with the column step_ms"));
  EXPECT_THAT(refusal("case,backend,status,step_ms,Step_ms\n"), HasSubstr("'Step_ms' is there twice"));
  EXPECT_THAT(refusal(saved() + "a,b\n"), HasSubstr("a.csv:4: the row has 2 fields"));
  EXPECT_THAT(refusal("case,backend,status,step_ms,format\nTotal,,,5,12\n"),
              HasSubstr("a.csv:2: 'Total' is not the id of a case"));
  EXPECT_THAT(refusal(saved() + "a,b"), HasSubstr("a.csv:4: the file ends in the middle of a row"));
  for (const char* ms : {"1,234", "1.234"}) {
    EXPECT_THAT(
        refusal(fmt::format("case;backend;status;step_ms;driver\n{};onednn;ok;{};13.0\n", clean[0].id, ms)),
        HasSubstr("may mark decimals or thousands"));
  }
}

}  // namespace
}  // namespace dnnsweep
