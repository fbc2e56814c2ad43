#include "suite/measure/run_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "models/labels.hpp"
#include "suite/measure/record.hpp"
#include "suite/results/merge_checks.hpp"
#include "suite/results/same_work.hpp"

namespace dnnsweep {
namespace {

/// For the `message` of `row`; empty if it is no mismatch with the other one.
std::string mismatch_note(const Row& row, const Row& other) {
  if (other.id != row.id || other.status != Status::ok || row.status != Status::ok) return {};
  const WorkCheck check = check_work(other, row, other.backend);
  if (!check.mismatch) return {};
  return fmt::format("mismatch with {}: {}", platform_of(other).name(), fmt::join(check.notes, ", "));
}

}  // namespace

RunOutput::RunOutput(ResultsFile& file, std::span<const Case> cases, std::span<const Platform> platforms,
                     const Finished& finished, Warn warn)
    : file_(file), warn_(std::move(warn)) {
  for (const Case& spec : cases) {
    open_cases_[spec.id()].rows_left = std::ranges::count_if(platforms, [&](const Platform& each) {
      const bool repeats_first = each.card_role == CardRole::one_of_several && each.card_index > 0;
      return !repeats_first && !finished.contains(spec, each);
    });
  }
  for (const Row& row : file.rows()) {
    const auto open = open_cases_.find(row.request_id());
    if (open == open_cases_.end()) continue;
    for (const Row& other : open->second.rows) report(row, mismatch_note(row, other));
    open->second.rows.push_back(row);
  }
  std::erase_if(open_cases_, [](const auto& each) { return each.second.rows_left == 0; });
}

void RunOutput::add(Row row, const ResultsFile::RowTest& replaces) {
  OpenCase& open = open_cases_[row.request_id()];
  const auto mark = [&](Row& other) {
    const std::string note = mismatch_note(other, row);
    if (!note.empty()) add_note(other, note);
    return !note.empty();
  };
  bool mismatch = false;
  for (Row& other : open.rows) {
    if (!mark(other)) continue;
    const std::string note = mismatch_note(row, other);
    add_note(row, note);
    report(row, note);
    mismatch = true;
  }
  if (mismatch) file_.revise(mark);
  share_ceilings(row);
  if (!file_.is_stream()) file_.append(row, replaces);
  open.rows.push_back(row);
  if (--open.rows_left > 0) return;
  release(open);
  open_cases_.erase(row.request_id());
}

void RunOutput::flush() {
  for (const auto& [id, open] : std::exchange(open_cases_, {})) release(open);
}

void RunOutput::release(const OpenCase& open) {
  if (!file_.is_stream()) return;
  for (const Row& row : open.rows) file_.append(row);
}

void RunOutput::report(const Row& row, const std::string& note) {
  if (note.empty()) return;
  has_mismatch_ = true;
  warn_(fmt::format("{} on {}: {}", label_of(row.spec), platform_of(row).name(), note));
}

RunOutput::CeilingsKey RunOutput::ceilings_key(const Row& row) {
  const Settings& settings = row.spec.settings();
  return {platform_without_device(row), machine_of(row), settings.precision, settings.rank_count()};
}

void RunOutput::share_ceilings(const Row& row) {
  if (!row.peak_gflops_per_s || !row.bandwidth_gb_per_s) return;
  const std::pair now(*row.peak_gflops_per_s, *row.bandwidth_gb_per_s);
  const CeilingsKey key = ceilings_key(row);
  if (std::exchange(ceilings_.try_emplace(key, now).first->second, now) == now) return;
  file_.revise([&](Row& earlier) {
    if (earlier.run_id != row.run_id || earlier.status != Status::ok || ceilings_key(earlier) != key)
      return false;
    set_ceilings(earlier, Ceilings{now.first * 1e9, now.second * 1e9});
    return true;
  });
}

}  // namespace dnnsweep
