// The sentences that a report opens with.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <ranges>
#include <set>

#include "models/labels.hpp"
#include "suite/compare/fleet.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/report/analysis.hpp"
#include "suite/results/same_work.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

using Sentences = std::vector<std::string>;

constexpr std::size_t max_per_topic = 2;
constexpr std::size_t least_fleet = 3;  // two machines are a pair

/// The first three, and a count of the others.
std::string some_of(const Sentences& items) {
  constexpr std::size_t most = 3;
  return fmt::format("{}{}", fmt::join(items | std::views::take(most), "; "),
                     items.size() > most ? "; and " + format_integer(items.size() - most) + " more" : "");
}

std::string scope(const Study& study) {
  std::size_t timed = 0;
  std::map<Status, std::size_t> others;
  for (const Snapshot& each : study.snapshots) {
    for (const Row* row : each.rows) ++(has_speed(*row) ? timed : others[row->status]);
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
                     counted(study.platforms.size(), "platform"), parts.empty() ? "" : "; ",
                     fmt::join(parts, ", "));
}

/// Such as " It loses most in fc/... (0.512)."
std::string extreme(const char* verb, const Row& row, double speedup) {
  return fmt::format(" It {} most in {} ({}).", verb, label_of(row.spec), speedup_text(speedup, {}));
}

std::string noise(std::size_t cases) {
  if (cases == 0) return "";
  return fmt::format(" The rounds were noisy in {}: the medians point the other way.",
                     counted(cases, "case"));
}

std::string what_changed(const Row& earlier, const Row& later) {
  Sentences changes;
  for (const auto& [column, from, to] : differences(earlier, later))
    changes.push_back(fmt::format("{}: {} -> {}", column, from, to));
  return changes.empty() ? "" : fmt::format(" What changed: {}.", fmt::join(changes, "; "));
}

/// Such as "2030-01-03 03:00 UTC".
std::string date_of(const Row& row) {
  const std::string& time = row.time;
  return time.size() > 16 && time.ends_with('Z')
             ? fmt::format("{} {} UTC", time.substr(0, 10), time.substr(11, 5))
             : time;
}

void add_history(Sentences& out, const Study& study, const Trend& trend) {
  const std::string& name = study.histories[trend.history].name;
  const TrendPoint &first = trend.points.front(), &last = trend.points.back();
  const auto setback = worst_run(trend);
  if (const Comparison fall =
          setback ? compare_runs(setback->before->rows, setback->worst->rows) : Comparison{};
      fall.mean) {
    const auto& [before, onset, worst, depth] = *setback;
    std::string text =
        fmt::format("The worst of {} of {} is that of {}. Its speedup over the run of {} is {}.",
                    counted(trend.points.size(), "run"), name, date_of(worst->first()),
                    date_of(before->first()), with_its_verdict(*fall.mean));
    if (onset != worst) text += fmt::format(" The drop began on {}.", date_of(onset->first()));
    text += what_changed(before->first(), onset->first());
    const Finding& loser = *std::ranges::min_element(
        fall.findings, {}, [](const Finding& each) { return each.is_timed() ? *each.speedup : HUGE_VAL; });
    if (loser.speedup < 1) text += extreme("loses", loser.pair.row(), *loser.speedup);
    out.push_back(text + noise(std::ranges::count(fall.findings, true, &Finding::noisy)));
  }
  if (const auto mean = compare_runs(first.rows, last.rows).mean) {
    out.push_back(fmt::format("The last run of {}, of {}, has a speedup over the first of {}.{}", name,
                              date_of(last.first()), with_its_verdict(*mean),
                              what_changed(first.first(), last.first())));
  }
}

/// Those that fell furthest. A history that is cut into a before and an after has its findings as a pair.
void add_histories(Sentences& out, const Analysis& analysis) {
  const Study& study = analysis.study;
  std::set<std::size_t> with_older_rows;
  std::vector<const Row*> failures;
  for (std::size_t i = 0; i < study.platforms.size(); ++i) {
    const Rows &all = study.platforms[i].rows, &newest = study.snapshots[i].rows;
    if (all.size() == newest.size()) continue;
    with_older_rows.insert(study.platforms[i].history);
    std::ranges::copy_if(all, std::back_inserter(failures),
                         [](const Row* row) { return is_failure(row->status); });
  }
  std::multimap<double, const Trend*> by_depth;
  for (const Trend& trend : analysis.trends) {
    if (trend.group || !with_older_rows.contains(trend.history)) continue;
    const auto setback = worst_run(trend);
    by_depth.emplace(setback ? setback->depth : 1, &trend);
  }
  for (const auto& [depth, trend] : by_depth | std::views::take(max_per_topic))
    add_history(out, study, *trend);
  if (!failures.empty()) {
    const Row& row = **std::ranges::max_element(failures, {}, &Row::time);
    out.push_back(fmt::format("The trend leaves out {}. The last, of {}, is {} ({}).",
                              counted(failures.size(), "failure"), date_of(row), label_of(row.spec),
                              name_of(row.status)));
  }
}

void add_machines(Sentences& out, const Study& study) {
  if (study.machines < least_fleet) return;
  std::map<std::string, std::vector<MemberFinding>> kinds;
  for (MemberFinding& each : compare_fleet(study.files)) {
    if (each.speedup) kinds[each.platform].push_back(std::move(each));
  }
  const auto name = [](const MemberFinding& each) {
    return each.card.empty() ? each.host : each.host + " " + each.card;
  };
  for (auto& [kind, members] : kinds) {
    std::ranges::stable_sort(members, {}, &MemberFinding::speedup);
    const MemberFinding& slowest = members.front();
    Sentences others;
    for (const MemberFinding& each : members | std::views::drop(1)) {
      if (each.verdict == Verdict::slower) others.push_back(name(each));
    }
    out.push_back(fmt::format(
        "Of {} with {}, {} is the slowest. Its speedup over their median is {}. It loses most in {} ({}).{}",
        counted(members.size(), "machine"), kind, name(slowest),
        with_its_verdict({*slowest.speedup, {}, slowest.verdict}), slowest.worst_case,
        speedup_text(*slowest.worst_speedup, {}),
        others.empty() ? "" : " Also slower: " + some_of(others) + "."));
  }
}

/// The platforms that are ahead of every one that they are compared with.
void add_fastest(Sentences& out, const Analysis& analysis) {
  if (analysis.study.platforms.size() < 3 || analysis.study.machines >= least_fleet) return;
  std::map<std::size_t, bool> always_ahead;
  for (const PlatformPair& pair : analysis.pairs) {
    if (!pair.mean) continue;
    always_ahead.try_emplace(pair.platform, true).first->second &= pair.mean->verdict == Verdict::faster;
    always_ahead.try_emplace(pair.baseline, true).first->second &= pair.mean->verdict == Verdict::slower;
  }
  Sentences named;
  for (const auto& [platform, is_ahead] : always_ahead) {
    if (is_ahead) named.push_back(analysis.name(platform));
  }
  if (!named.empty())
    out.push_back(fmt::format("Faster than every platform that it is compared with: {}.", some_of(named)));
}

std::string describe(const Analysis& analysis, const PlatformPair& pair) {
  std::vector<const CaseSpeedup*> cases;
  for (const auto& [group, own] : pair.by_group) {
    for (const CaseSpeedup& each : own.cases) cases.push_back(&each);
  }
  const auto ratio = [](const CaseSpeedup* each) { return each->speedup.ratio; };
  const auto [worst, best] = std::ranges::minmax(cases, {}, ratio);
  const bool is_same_history =
      analysis.study.platforms[pair.platform].history == analysis.study.platforms[pair.baseline].history;
  constexpr auto relations =
      name_list("is faster than", "is slower than", "has the same speed as", "is inconclusive against");
  return fmt::format(
      "{} {} {}: the geometric mean of its speedup is {}, and it is ahead in {} of {}.{}{}{}{}",
      analysis.name(pair.platform), relations.at(static_cast<std::size_t>(pair.mean->verdict)),
      analysis.name(pair.baseline), speedup_text(pair.mean->ratio, pair.mean->interval),
      format_integer(std::ranges::count_if(cases, [&](const CaseSpeedup* each) { return ratio(each) > 1; })),
      counted(cases.size(), "common case"),
      ratio(worst) < 1 ? extreme("loses", *worst->row, ratio(worst)) : "",
      ratio(best) > 1 ? extreme("gains", *best->row, ratio(best)) : "",
      noise(std::ranges::count(cases, true, &CaseSpeedup::noisy)),
      is_same_history ? what_changed(*worst->baseline, *worst->row) : "");
}

/// Whether add_machines() has compared the two.
bool are_in_a_fleet(const Study& study, const PlatformPair& pair) {
  const Row &a = *study.platforms[pair.platform].rows.back(),
            &b = *study.platforms[pair.baseline].rows.back();
  return study.machines >= least_fleet && a.backend == b.backend && a.device == b.device &&
         machine_of(a) != machine_of(b);
}

/// Pairs that use the most threads come first, then those with the most cases, then those furthest apart.
void add_pairs(Sentences& out, const Analysis& analysis) {
  std::vector<const PlatformPair*> compared;
  Sentences disjoint, mismatched;
  std::size_t unverified = 0;
  for (const PlatformPair& pair : analysis.pairs) {
    const std::string both = analysis.name(pair.baseline) + " and " + analysis.name(pair.platform);
    if (pair.mean && !are_in_a_fleet(analysis.study, pair)) compared.push_back(&pair);
    if (pair.mismatches > 0)
      mismatched.push_back(fmt::format("{} in {}", both, counted(pair.mismatches, "case")));
    if (pair.common + pair.mismatches == 0) disjoint.push_back(both);
    for (const auto& [group, own] : pair.by_group)
      unverified += std::ranges::count(own.cases, true, &CaseSpeedup::unverified);
  }
  std::ranges::stable_sort(compared, std::greater(), [&](const PlatformPair* pair) {
    const auto& platforms = analysis.study.platforms;
    return std::tuple(platforms[pair->platform].has_max_threads + platforms[pair->baseline].has_max_threads,
                      pair->common, std::abs(std::log(pair->mean->ratio)));
  });
  for (const PlatformPair* pair : compared | std::views::take(max_per_topic))
    out.push_back(describe(analysis, *pair));
  if (compared.size() > max_per_topic)
    out.push_back(fmt::format("The charts have the speedups of {}.",
                              counted(compared.size() - max_per_topic, "more pair")));
  if (!mismatched.empty()) {
    out.push_back(
        fmt::format("These did not compute the same result, and the speedups leave those cases out: {}. "
                    "dnnsweep compare gives the differences.",
                    some_of(mismatched)));
  }
  if (!disjoint.empty())
    out.push_back(
        fmt::format("These share no case that both timed, so they are not compared: {}.", some_of(disjoint)));
  if (unverified > 0)
    out.push_back(
        fmt::format("Unverified: {}, in which {}.", counted(unverified, "speedup"), why_unverified()));
}

void add_utilisation(Sentences& out, const Study& study) {
  std::multimap<std::pair<bool, std::size_t>, std::size_t, std::greater<>> order;
  Sentences above_peak;
  for (std::size_t i = 0; i < study.platforms.size(); ++i) {
    const std::vector<double> shares = study.snapshots[i].utilisations();
    if (!shares.empty()) order.emplace(std::pair(study.platforms[i].has_max_threads, shares.size()), i);
    if (const auto over = shares.end() - std::ranges::upper_bound(shares, 1.0); over > 0)
      above_peak.push_back(
          fmt::format("{} exceeds its peak in {}", study.platforms[i].name, counted(over, "case")));
  }
  for (const auto& [rank, i] : order | std::views::take(max_per_topic)) {
    const Snapshot& now = study.snapshots[i];
    const std::vector<double> shares = now.utilisations();
    std::string sentence =
        fmt::format("{} reaches {} of its peak", study.platforms[i].name, format_percent(shares.back()));
    if (shares.size() > 1)
      sentence += fmt::format(" at best and {} in the median case", format_percent(median(shares)));
    // A model that PyTorch builds has no intensity, so its bound is unknown.
    const auto known = std::ranges::count_if(
        now.rows, [&](const Row* row) { return now.utilisation(*row) && row->intensity; });
    if (known > 1) {
      const auto bound =
          std::ranges::count_if(now.rows, [&](const Row* row) { return now.is_memory_bound(*row); });
      sentence += fmt::format("; {} of its {} {} memory-bound", bound == 0 ? "none" : format_integer(bound),
                              counted(known, "case"), bound > 1 ? "are" : "is");
    }
    out.push_back(sentence + ".");
  }
  if (above_peak.empty()) return;
  out.push_back(some_of(above_peak) +
                ". Either the peak was measured while the device was slower, or "
                "the library used an algorithm with fewer multiplications than are counted.");
}

void add_largest_weights(Sentences& out, const Analysis& analysis) {
  const Sensitivity* largest = nullptr;
  const auto rank = [&](const Sensitivity& each) {
    return std::pair(analysis.study.platforms[each.platform].has_max_threads, each.fit.cases);
  };
  for (const Sensitivity& each : analysis.fits) {
    if (!each.baseline && (!largest || rank(each) > rank(*largest))) largest = &each;
  }
  if (!largest) return;
  Sentences terms;
  for (const auto& [term, weight] : largest->fit.weights | std::views::take(2)) {
    terms.push_back(fmt::format("{} ({:+.3f})", term, weight));
  }
  out.push_back(fmt::format("In {} on {}, the largest {} on utilisation {} {}, with R² = {:.2f}.",
                            largest->group->title(), analysis.name(largest->platform),
                            terms.size() > 1 ? "weights" : "weight", terms.size() > 1 ? "are" : "is",
                            fmt::join(terms, " and "), largest->fit.r_squared));
}

void add_older_rows(Sentences& out, const Study& study) {
  std::size_t older = study.places.size();
  for (const Snapshot& each : study.snapshots) older -= each.rows.size();
  if (older == 0) return;
  out.push_back(
      fmt::format("Where a platform measured a case again, its newest row counts; only the trend uses "
                  "the {}. To set runs side by side, use --split.",
                  counted(older, "older row")));
}

/// Rows from ParaDnn's JSON are the imported ones without a `sweep`.
void add_caveats(Sentences& out, const Study& study) {
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(study.platforms, [&](const PlatformVariant& each) {
      return each.rows.back()->source == "imported" && test(*each.rows.back());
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

std::string with_its_verdict(const Speedup& speedup) {
  return fmt::format("{}: {}", speedup_text(speedup.ratio, speedup.interval), name_of(speedup.verdict));
}

std::vector<std::string> findings(const Analysis& analysis) {
  const Study& study = analysis.study;
  Sentences out;
  if (!study.platforms.empty()) out.push_back(scope(study));
  add_machines(out, study);
  add_histories(out, analysis);
  add_fastest(out, analysis);
  add_pairs(out, analysis);
  add_utilisation(out, study);
  add_largest_weights(out, analysis);
  add_operations(out, analysis.profiles);
  add_older_rows(out, study);
  add_caveats(out, study);
  return out;
}

}  // namespace dnnsweep
