#include "suite/report/findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "suite/analysis/speedup.hpp"
#include "suite/analysis/summary.hpp"
#include "suite/analysis/trend.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/results/same_work.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep::analysis {
namespace {

using Sentences = std::vector<std::string>;

constexpr std::size_t max_per_topic = 2;

std::string scope(std::span<const PlatformSummary> summaries) {
  std::size_t timed = 0;
  std::map<Status, std::size_t> others;
  for (const PlatformSummary& each : summaries) {
    timed += each.timed;
    for (const Row* row : each.untimed) ++others[row->status];
  }
  constexpr auto outcomes = name_list("had no time", "ran out of memory", "could not be run by the backend",
                                      "diverged", "timed out", "crashed", "failed");
  static_assert(outcomes.size() == names(Status{}).size());
  Sentences parts;
  for (const auto& [status, count] : others) {
    parts.push_back(
        fmt::format("{} {}", format_integer(count), outcomes.at(static_cast<std::size_t>(status))));
  }
  return fmt::format("{} on {}{}{}.", timed == 0 ? "No case was timed" : counted(timed, "timed result"),
                     counted(summaries.size(), "platform"), parts.empty() ? "" : "; ",
                     fmt::join(parts, ", "));
}

/// A platform with the most threads that loses to no other on their common cases.
void add_fastest(Sentences& out, const Study& study, std::span<const PairSummary> pairs) {
  constexpr std::size_t max_named = 4;
  std::map<std::size_t, Sentences> leads;
  for (const PairSummary& each : pairs) {
    if (each.common > 0 && each.mean_speedup > 1)
      leads[each.pair.platform].push_back(
          fmt::format("{:.2f} times {}", each.mean_speedup, study.platforms[each.pair.baseline].name));
  }
  for (const PairSummary& each : pairs) {
    if (each.common > 0) leads.erase(each.pair.baseline);
  }
  for (const auto& [platform, over] : leads | std::views::take(max_named)) {
    out.push_back(fmt::format(
        "{} is the fastest {}: by the geometric mean of their common cases, {}{}.",
        study.platforms[platform].name,
        over.size() + 1 == study.platforms.size() ? "platform" : "of those that it is compared with",
        fmt::join(over | std::views::take(max_named), "; "),
        over.size() > max_named ? fmt::format("; and ahead of {} more", over.size() - max_named) : ""));
  }
}

void add_disjoint(Sentences& out, const Study& study, std::span<const PairSummary> pairs) {
  constexpr std::size_t max_named = 3;
  Sentences named;
  for (const auto& each : pairs) {
    if (each.common + each.mismatches == 0)
      named.push_back(fmt::format("{} and {}", study.platforms[each.pair.baseline].name,
                                  study.platforms[each.pair.platform].name));
  }
  if (named.empty()) return;
  out.push_back(
      fmt::format("These share no case that both timed, so they are not compared: {}{}.",
                  fmt::join(named | std::views::take(max_named), "; "),
                  named.size() > max_named ? "; and " + counted(named.size() - max_named, "more pair") : ""));
}

void add_speedups(Sentences& out, const Study& study) {
  const std::vector<PairSummary> pairs = summarise_pairs(study);
  if (study.platforms.size() > 2) add_fastest(out, study, pairs);
  std::size_t unverified = 0;
  std::size_t reported = 0;
  for (const PairSummary& summary : pairs) {
    const std::string& name = study.platforms[summary.pair.platform].name;
    const std::string& baseline = study.platforms[summary.pair.baseline].name;
    unverified += summary.unverified;
    if (summary.common > 0 && ++reported <= max_per_topic) {
      out.push_back(
          fmt::format("{} is faster than {} in {} of {}; the geometric mean of its speedup over all of "
                      "them is {:.3f}.",
                      name, baseline, format_integer(summary.faster), counted(summary.common, "common case"),
                      summary.mean_speedup));
    }
    if (summary.mismatches > 0) {
      out.push_back(
          fmt::format("{} and {} did not compute the same result in {}, which the speedups leave out. "
                      "dnnsweep compare gives the differences.",
                      name, baseline, counted(summary.mismatches, "case")));
    }
  }
  if (reported > max_per_topic)
    out.push_back(
        fmt::format("The charts have the speedups of {}.", counted(reported - max_per_topic, "more pair")));
  add_disjoint(out, study, pairs);
  if (unverified > 0)
    out.push_back(
        fmt::format("Unverified: {}, in which {}.", counted(unverified, "speedup"), why_unverified()));
}

void add_utilisation(Sentences& out, const Study& study, std::span<const PlatformSummary> summaries) {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < summaries.size(); ++i) {
    if (summaries[i].best_utilised) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) {
    return std::pair(study.platforms[i].has_max_threads, summaries[i].timed);
  });
  for (const std::size_t i : order | std::views::take(max_per_topic)) {
    const PlatformSummary& summary = summaries[i];
    std::string sentence = fmt::format("{} reaches {} of its peak", study.platforms[i].name,
                                       format_percent(*summary.best_utilised->utilisation));
    if (summary.utilisations.size() > 1) {
      sentence +=
          fmt::format(" at best and {} in the median case; {} of its {} {} memory-bound",
                      format_percent(median(summary.utilisations)),
                      summary.memory_bound == 0 ? "none" : format_integer(summary.memory_bound),
                      counted(summary.utilisations.size(), "case"), summary.memory_bound > 1 ? "are" : "is");
    }
    out.push_back(sentence + ".");
  }
  if (order.size() > max_per_topic)
    out.push_back(fmt::format("The table of platforms has the utilisation of the other {}.",
                              order.size() - max_per_topic));
  for (const std::size_t i : order) {
    const auto over = std::ranges::count_if(summaries[i].utilisations, [](double each) { return each > 1; });
    if (over == 0) continue;
    out.push_back(
        fmt::format("{} exceeds its peak in {}. Either the peak was measured while the device was slower, or "
                    "the library used an algorithm with fewer multiplications than are counted.",
                    study.platforms[i].name, counted(over, "case")));
  }
}

void add_largest_weights(Sentences& out, const Study& study, std::span<const Sensitivity> fits) {
  const Sensitivity* largest = nullptr;
  const auto rank = [&](const Sensitivity& each) {
    return std::pair(study.platforms[each.platform].has_max_threads, each.fit.cases);
  };
  for (const Sensitivity& each : fits) {
    if (!each.baseline && (!largest || rank(each) > rank(*largest))) largest = &each;
  }
  if (!largest) return;
  Sentences terms;
  for (const auto& [term, weight] : largest->fit.weights | std::views::take(2)) {
    terms.push_back(fmt::format("{} ({:+.3f})", term, weight));
  }
  out.push_back(fmt::format("In {} on {}, the largest {} on utilisation {} {}, with R² = {:.2f}.",
                            largest->group->title(), study.platforms[largest->platform].name,
                            terms.size() > 1 ? "weights" : "weight", terms.size() > 1 ? "are" : "is",
                            fmt::join(terms, " and "), largest->fit.r_squared));
}

void add_largest_change(Sentences& out, const Study& study) {
  std::string sentence;
  double largest = -1;
  for (const Group& group : study.groups) {
    for (const auto& [trend_group, points] : trends(study, group)) {
      const double change = std::abs(std::log(points.back().speed));
      if (points.size() < 3 || change <= largest) continue;
      largest = change;
      sentence = fmt::format(
          "The largest change over time is in {} on {}: the last of {} has {:.3f} times the "
          "speed of the first.",
          group.title(), study.platforms[trend_group].name, counted(points.size(), "run"),
          points.back().speed);
    }
  }
  if (!sentence.empty()) out.push_back(sentence);
}

void add_superseded(Sentences& out, std::span<const PlatformSummary> summaries) {
  std::size_t superseded = 0;
  for (const PlatformSummary& each : summaries) superseded += each.superseded;
  if (superseded == 0) return;
  out.push_back(
      fmt::format("Where a platform measured a case again, its newest row counts; only the trend uses "
                  "the {}. To set runs side by side, use --split.",
                  counted(superseded, "older row")));
}

/// Rows from ParaDnn's JSON are the imported ones without a `sweep`.
void add_caveats(Sentences& out, std::span<const PlatformSummary> summaries) {
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(summaries, [&](const PlatformSummary& each) {
      return each.latest->source == "imported" && test(*each.latest);
    });
  };
  if (any([](const Row&) { return true; })) {
    out.emplace_back(
        "Imported rows were timed by other people's methods and have no fingerprint. Their work is counted "
        "from dnnsweep's own models, and their ceilings are as stated.");
  }
  if (any([](const Row& row) { return row.sweep.empty() && row.backend == "v100"; })) {
    out.emplace_back(
        "ParaDnn's V100 results never exceed 36,000 examples a second, even for tiny models. They were "
        "probably limited by their input, and so understate the V100 on small models.");
  }
  if (any([](const Row& row) { return row.sweep.empty(); })) {
    out.emplace_back(
        "The intensity counted here is about a quarter of that in ParaDnn's paper, so more cases are "
        "memory-bound: of its TPU v2 results, 1,005 here and 384 there.");
  }
}

void add_operations(Sentences& out, std::span<const Profile> profiles) {
  std::map<std::string, double> shares;
  for (const Profile& profile : profiles) {
    const double total_ms = profile.kernels_ms() * static_cast<double>(profiles.size());
    for (const Operation& each : profile.operations)
      shares[each.kind()] += total_ms > 0 ? each.time_ms / total_ms : 0;
  }
  if (shares.empty()) return;
  const auto& [kind, share] =
      *std::ranges::max_element(shares, {}, [](const auto& each) { return each.second; });
  out.push_back(fmt::format("In {}, {} operations take the most time: {} of a step{}.",
                            counted(profiles.size(), "profile"), kind, format_percent(share),
                            profiles.size() > 1 ? " on average" : ""));
}

}  // namespace

std::string format_integer(std::size_t count) {
  return count < 1000 ? std::to_string(count) : format_number(static_cast<double>(count));
}

std::string format_percent(double fraction) {
  return fraction >= 0.1 ? fmt::format("{:.0f}%", 100 * fraction)
                         : fmt::format("{:.{}f}%", 100 * fraction, fraction >= 0.01 ? 1 : 2);
}

std::vector<std::string> findings(const Study& study, std::span<const Sensitivity> fits,
                                  std::span<const Profile> profiles) {
  std::vector<PlatformSummary> summaries;
  summaries.reserve(study.platforms.size());
  for (std::size_t i = 0; i < study.platforms.size(); ++i) summaries.push_back(summarise_platform(study, i));

  Sentences out;
  if (!summaries.empty()) out.push_back(scope(summaries));
  add_speedups(out, study);
  add_utilisation(out, study, summaries);
  add_largest_weights(out, study, fits);
  add_largest_change(out, study);
  add_operations(out, profiles);
  add_superseded(out, summaries);
  add_caveats(out, summaries);
  return out;
}

}  // namespace dnnsweep::analysis
