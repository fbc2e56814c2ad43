#include "suite/compare/shareable.hpp"

#include <algorithm>

#include "suite/compare/provenance.hpp"

namespace dnnsweep {
namespace {

/// A note may quote the whole message of a side's last row.
void redact_note(Finding& finding, Redactor& redactor) {
  const Pair& pair = *finding.pair;
  const Row* quoted = nullptr;  // the longest that fits, as one side's message may be the start of another's
  for (const RunRows* side : {&pair.candidate, &pair.baseline, &pair.baseline_build}) {
    if (side->empty() || finding.note.find(side->back().row->message) == std::string::npos) continue;
    if (!quoted || side->back().row->message.size() > quoted->message.size()) quoted = side->back().row.get();
  }
  if (quoted)
    finding.note.replace(finding.note.find(quoted->message), quoted->message.size(),
                         redactor.message(*quoted));
  finding.note = redactor.text(finding.note);
}

}  // namespace

Comparison shareable(Comparison comparison) {
  Redactor redactor;
  std::vector<const Pair*> pairs(comparison.findings.size());
  std::ranges::transform(comparison.findings, pairs.begin(), &Finding::pair);
  comparison.differences = describe_differences(pairs, &redactor);
  for (Finding& finding : comparison.findings) redact_note(finding, redactor);
  for (std::string& remark : comparison.remarks) remark = redactor.text(remark);
  return comparison;
}

}  // namespace dnnsweep
