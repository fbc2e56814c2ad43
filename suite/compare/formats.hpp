// A comparison as text, for people and for other tools.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "suite/compare/comparison.hpp"
#include "suite/io/table.hpp"

namespace dnnsweep {

enum class Format { table, csv, markdown, junit, benchmark };
constexpr auto names(Format) { return name_list("table", "csv", "markdown", "junit", "benchmark"); }

/// By the extension: .txt, .md, .xml, .json, and CSV for any other.
Format format_of(const std::filesystem::path& path);

/// `benchmark` gives NEW's side. Markdown and JUnit are made to be shared, and so are redacted.
std::string format_comparison(const Comparison& comparison, Format format);

/// The parts of Format::table. The first column is the verdict.
std::vector<TableColumn> finding_columns(Metric metric);
Cells finding_cells(const Finding& finding);
std::string text_below_table(const Comparison& comparison);

/// The counts of the verdicts and the geometric mean, a sentence each.
std::vector<std::string> summary_lines(const Comparison& comparison);
/// Whether the gate passed, and how many cases were inconclusive.
std::string gate_line(const Comparison& comparison);
/// "0.833 (0.790 to 0.878)", or as much of it as is known.
std::string speedup_text(const Finding& finding);

/// One test for each finding, which fails if the gate does.
std::string format_junit(const Comparison& comparison);
/// One side as Google Benchmark writes it, with a repetition for each round. It holds only the cases that
/// have times for the same work on both sides, since compare.py takes its mean over each file on its own.
std::string format_benchmark_json(const Comparison& comparison, RunRows Pair::* side);

}  // namespace dnnsweep
