#include "suite/measure/resume.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/record.hpp"
#include "suite/results/library_text.hpp"
#include "suite/results/merge_checks.hpp"

namespace dnnsweep {
namespace {

[[noreturn]] void refuse(const ResultsFile& file, std::string_view what, std::string_view before,
                         std::string_view now) {
  throw InputError(
      fmt::format("{} cannot be resumed: it was measured with {} '{}', and this run has '{}'. Run it as "
                  "before, name a new file with -o, or start again with --overwrite in place of --resume",
                  file.path().string(), what, before, now));
}

void check_method(const ResultsFile& file, const Row& row, const Method& method) {
  const auto check = [&](std::string_view column, std::optional<double> before, double now) {
    if (before && std::abs(*before - now) <= 1e-6 * now) return;
    refuse(file, fmt::format("another method, {}", column), before ? fmt::format("{:g}", *before) : "",
           fmt::format("{:g}", now));
  };
  check("rounds", row.rounds.get(), method.rounds);
  check("repeats", row.repeats.get(), method.repeats);
  check("warmup_ms", row.warmup_ms, method.warmup.count() * 1000);
  check("sample_time_ms", row.sample_time_ms, method.sample_time.count() * 1000);
  check("latency_s", row.latency_s.value_or(0), method.latency.count());
}

/// The worker of such a row never described itself, so the row's `threads` is only a guess.
bool has_no_device(const Row& row) { return row.device.empty(); }

/// The attempt_of() that a row of the case on this platform has. It names a card only in a run that measures
/// every card, and no device, as check_resumable() has refused any other.
std::string attempt_on(const Platform& platform, const Case& request) {
  const PlatformKey key = platform.key(request.settings().rank_count());
  return attempt_of(request.id(), key, key.card.empty() ? any_machine : key.card);
}

bool same_key(const Row& row, const Platform& platform) {
  const PlatformKey key = platform.key(row.spec.settings().rank_count());
  return row.backend == key.backend && row.threads == key.threads &&
         (key.card.empty() || key.card == row.device_id);
}

bool is_on(const Row& row, const Platform& platform) {
  const bool on_any_card = platform.card_role != CardRole::each;
  return same_key(row, platform) ||
         (has_no_device(row) && row.backend == platform.program.label && on_any_card);
}

bool has_device(const Row& row, const Platform& platform) {
  return trimmed(row.device) == trimmed(one_line(platform.description.device));
}

/// Without the variables that name a folder for caches or logs, which often differs from job to job.
std::vector<std::string_view> settings_in(std::string_view environment) {
  std::vector<std::string_view> entries = split(trimmed(environment), ';');
  std::erase_if(entries,
                [](std::string_view entry) { return entry.substr(0, entry.find('=')).ends_with("_DIR"); });
  return entries;
}

void check_software(const ResultsFile& file, const Row& row, const Description& now) {
  if (!may_be_same_library(trimmed(row.library), now.library))
    refuse(file, "another library,", row.library, now.library);
  if (trimmed(row.driver) != now.driver) refuse(file, "another driver,", row.driver, now.driver);
  if (const std::string variables = environment_column(now);
      settings_in(row.environment) != settings_in(variables))
    refuse(file, "another environment,", row.environment, variables);
}

}  // namespace

std::vector<std::string> check_resumable(const ResultsFile& file, std::span<const Platform> platforms,
                                         const Method& method, const ResultsFile::RowTest& retried) {
  std::set<std::string> warnings;
  for (const Row& row : file.rows()) {
    check_method(file, row, method);
    if (std::ranges::none_of(platforms, [&](const Platform& platform) { return is_on(row, platform); })) {
      warnings.insert(fmt::format("the file has rows of {}{}, which this run does not add to", row.backend,
                                  row.threads ? fmt::format(" with threads={}", *row.threads) : ""));
    }
    for (const Platform& platform : platforms) {
      if (row.backend != platform.program.label || has_no_device(row) || platform.fault) continue;
      const Description& now = platform.description;
      if (!has_device(row, platform)) {
        const auto is_its_card = [&](const Platform& each) {
          return each.program.label == row.backend && has_device(row, each);
        };
        if (std::ranges::any_of(platforms, is_its_card)) continue;
        refuse(file, "another device,", row.device, now.device);
      }
      if (trimmed(row.isa) != now.isa) refuse(file, "another instruction set,", row.isa, now.isa);
      if (!retried(row)) check_software(file, row, now);
    }
  }
  return {warnings.begin(), warnings.end()};
}

Finished::Finished(std::span<const Row> rows, const ResultsFile::RowTest& ignored) {
  for (const Row& row : rows) {
    if (ignored && ignored(row)) continue;
    attempts_.insert(attempt_of(row, any_machine));
    if (!row.threads) attempts_.insert(attempt_of(row, row.device_id));
  }
}

bool Finished::contains(const Case& spec, const Platform& platform) const {
  return !platform.takes(spec) || attempts_.contains(attempt_on(platform, spec));
}

Retries::Retries(std::span<const Case> cases, std::span<const Platform> platforms) : platforms_(platforms) {
  for (const Case& spec : cases) ids_.insert(spec.id());
}

bool Retries::contains(const Row& row) const {
  return is_failure(row.status) && ids_.contains(row.request_id()) &&
         std::ranges::any_of(platforms_, [&](const Platform& platform) { return is_on(row, platform); });
}

bool Retries::replaces(const Row& row, const Row& old) const {
  if (old.request_id() != row.request_id() || old.backend != row.backend || !contains(old)) return false;
  if (row.one_of_several_cards && old.device_id != row.device_id) return false;
  // A row whose guessed `threads` fits no platform is replaced by the case's first new row.
  return old.threads == row.threads ||
         std::ranges::none_of(platforms_, [&](const Platform& platform) { return same_key(old, platform); });
}

bool Retries::is_replaced(const Row& row, const Finished& finished) const {
  return contains(row) && std::ranges::all_of(platforms_, [&](const Platform& platform) {
           return !is_on(row, platform) || finished.contains(row.request(), platform);
         });
}

}  // namespace dnnsweep
