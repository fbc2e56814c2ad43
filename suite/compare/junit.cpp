// A comparison as JUnit XML, which CI systems show as tests.
#include <fmt/format.h>

#include "suite/compare/formats.hpp"
#include "suite/compare/provenance.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

std::string xml_text(std::string_view raw) {
  std::string text;
  for (const char each : one_line(raw)) {
    if (each == '<' || each == '>' || each == '&' || each == '"') {
      text += fmt::format("&#{};", static_cast<int>(each));
    } else {
      text += each;
    }
    // The two characters that are valid UTF-8 but not valid XML.
    if (text.ends_with("\xEF\xBF\xBE") || text.ends_with("\xEF\xBF\xBF"))
      text.replace(text.size() - 3, 3, "?");
  }
  return text;
}

struct Suite {
  std::string tests;
  std::size_t count = 0;
  std::size_t failures = 0;
  std::size_t skipped = 0;

  void add(std::string_view group, std::string_view name, std::string_view message, bool fails, bool skips) {
    const std::string text = xml_text(message);
    std::string outcome = fmt::format("<system-out>{}</system-out>", text);
    if (fails) {
      outcome = fmt::format(R"(<failure message="{0}">{0}</failure>)", text);
      ++failures;
    } else if (skips) {
      outcome = fmt::format(R"(<skipped message="{}"/>)", text);
      ++skipped;
    }
    tests += fmt::format("    <testcase classname=\"dnnsweep.{}\" name=\"{}\">{}</testcase>\n", group,
                         xml_text(name), outcome);
    ++count;
  }
};

std::string message_of(const Finding& finding, Redactor& redactor) {
  // The test's own name is the id, by which a CI system follows it when the case is renamed.
  std::string message =
      finding.pair.row().spec.name.empty() ? "" : redactor.text(finding.pair.short_name()) + ": ";
  message += name_of(finding.verdict);
  if (finding.speedup) message += ": speedup " + speedup_text(*finding.speedup, finding.interval);
  const std::string note = note_of(finding, &redactor);
  return note.empty() ? message : message + "; " + note;
}

}  // namespace

std::string format_junit(const Comparison& comparison) {
  Redactor redactor;
  const std::vector<std::string> differing = describe_differences(comparison.findings, &redactor);
  Suite suite;
  for (const Finding& finding : comparison.findings) {
    suite.add(finding.pair.row().spec.model(), finding.pair.name(), message_of(finding, redactor),
              finding.fails_gate, finding.allowed || finding.verdict == Verdict::inconclusive);
  }
  if (comparison.matched == 0) suite.add("compare", "cases in common", "there are none", true, false);

  std::string summary;
  for (const std::string& line : summary_lines(comparison)) summary += xml_text(redactor.text(line)) + '\n';
  for (const std::string& line : differing) summary += xml_text(line) + '\n';
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="dnnsweep compare" tests="{}" failures="{}" errors="0" skipped="{}">
{}    <system-out>{}</system-out>
  </testsuite>
</testsuites>
)",
                     suite.count, suite.failures, suite.skipped, suite.tests, summary);
}

}  // namespace dnnsweep
