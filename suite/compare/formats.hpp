// The answers of `compare` as text, for people and for other tools.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "suite/compare/fleet.hpp"
#include "suite/compare/operations.hpp"
#include "suite/io/table.hpp"
#include "suite/results/redactor.hpp"

namespace dnnsweep {

/// Markdown and JUnit are made to be shared, and so are redacted.
enum class Format { table, csv, markdown, junit, benchmark };
constexpr auto names(Format) { return name_list("table", "csv", "markdown", "junit", "benchmark"); }

/// By the extension: .txt, .md, .xml, .json, and CSV for any other.
Format format_of(const std::filesystem::path& path);

/// `benchmark` gives NEW's side.
std::string format_comparison(const Comparison& comparison, Format format, const Screen& screen = {});
/// These two throw InputError for `junit` and `benchmark`.
std::string format_fleet(std::span<const MemberFinding> findings, const Criteria& criteria, Format format,
                         const Screen& screen);
std::string format_operations(std::span<const ProfilePair> pairs, double threshold, std::size_t top,
                              Format format, const Screen& screen);

Colour colour_of_verdict(std::string_view verdict);
/// The finding's note with its quotes, as `redactor` shows them unless that is null.
std::string note_of(const Finding& finding, Redactor* redactor = nullptr);
/// The counts of the verdicts, the mean and the remarks, a sentence each.
std::vector<std::string> summary_lines(const Comparison& comparison);
/// Whether the gate passed, and how many cases were inconclusive.
std::string gate_line(const Comparison& comparison);

/// One test for each finding, which fails if the gate does.
std::string format_junit(const Comparison& comparison);
/// One side as Google Benchmark writes it, with a repetition for each round. It holds only the cases that
/// have times for the same work on both sides, since compare.py takes its mean over each file on its own.
std::string format_benchmark_json(const Comparison& comparison, Rows Pair::* side);

}  // namespace dnnsweep
