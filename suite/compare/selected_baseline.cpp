#include "suite/compare/selected_baseline.hpp"

#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include "suite/compare/comparison.hpp"
#include "suite/compare/selector.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/results/platform_key.hpp"

namespace dnnsweep {

SpeedupColumns compare_with_selected(std::span<const InputFile> files, std::span<const std::string> selectors,
                                     const Warn& warn) {
  Side baseline{{"--base"}};
  Rows& selected = baseline.front().rows;
  std::unordered_map<const Row*, std::size_t> index_of;
  for (const InputFile& file : files) {
    for (const Row& row : file.rows) index_of.emplace(selected.emplace_back(&row), index_of.size());
  }
  if (selected.empty()) throw InputError("--base needs results, and the files have none");
  std::vector<std::string> ignored;
  for (const std::string& text : selectors) {
    const Selector selector(text);
    selector.apply(baseline);
    if (from_name<Key>(selector.key())) ignored.push_back(selector.key());
  }

  SpeedupColumns columns{Cells(index_of.size()), Cells(index_of.size())};
  std::map<std::string, Source> baseline_on;  // by host
  for (const Row* row : selected) {
    columns.verdicts[index_of[row]] = "baseline";
    baseline_on.try_emplace(row->host, "--base").first->second.rows.push_back(row);
  }
  for (const InputFile& file : files) {
    std::map<std::pair<PlatformKey, Cells>, Rows> runs;
    for (const Row& row : file.rows) {
      Cells run{row.host, row.run_id};
      for (const std::string& key : ignored) run.push_back(to_text(row.spec.get(*from_name<Key>(key))));
      if (columns.verdicts[index_of[&row]].empty()) runs[{platform_of(row), run}].push_back(&row);
    }
    for (const auto& [run, rows] : runs) {
      const auto own = baseline_on.find(rows.front()->host);
      std::vector<Pair> pairs;
      try {
        pairs = join(own == baseline_on.end() ? baseline : Side{own->second}, {{file.name, rows}}, ignored);
      } catch (const InputError& error) {
        warn(fmt::format("{}: {} has no speedups: {}", file.name, run.first.full_name(), error.what()));
      }
      std::erase_if(pairs, [](const Pair& pair) { return pair.baseline.empty() || pair.candidate.empty(); });
      for (const Finding& finding : compare(std::move(pairs)).findings) {
        const std::size_t index = index_of[finding.pair.candidate.back()];
        if (finding.is_timed()) columns.speedups[index] = csv_real(finding.speedup);
        columns.verdicts[index] = name_of(finding.verdict);
      }
    }
  }
  return columns;
}

}  // namespace dnnsweep
