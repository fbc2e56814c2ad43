#include "suite/compare/common_slowdown.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "suite/io/words.hpp"

namespace dnnsweep {

double common_slowdown_limit(double threshold, double drift) { return std::max(0.25, threshold + 2 * drift); }

std::vector<std::string> mark_common_slowdowns(std::span<Finding> findings, double limit) {
  std::map<std::string_view, double> least;  // by platform
  for (const Finding& finding : findings) {
    // A single round that was not measured again proves nothing.
    const double slowdown = finding.interval || finding.pair->remeasured() ? finding.baseline_slowdown : 0;
    double& so_far = least.try_emplace(finding.pair->platform, slowdown).first->second;
    so_far = std::min(so_far, slowdown);
  }
  for (Finding& finding : findings) finding.far_slower = least.at(finding.pair->platform) > limit;

  std::vector<std::string> sentences;
  for (const auto& [platform, slowdown] : least) {
    if (slowdown <= limit) continue;
    // scripts/nightly.sh looks for the first words.
    sentences.push_back(fmt::format(
        "Every case is far slower than in BASE{}: by {:.0f}% or more, where the limit for drift is {:.0f}%.",
        platform.empty() ? "" : " on " + one_line(platform), 100 * slowdown, 100 * limit));
  }
  return sentences;
}

}  // namespace dnnsweep
