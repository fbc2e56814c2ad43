// One side of a comparison in the JSON of Google Benchmark.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "suite/compare/formats.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

std::string json_text(std::string_view text) { return nlohmann::json(one_line(text)).dump(); }

/// Entries are formatted one by one, since a document of 100,000 cases would take gigabytes.
void append_case(std::string& text, const std::string& name, std::size_t index, const Rows& runs,
                 bool unverified) {
  std::vector<std::pair<double, std::int64_t>> rounds;  // milliseconds a step, and steps a sample
  for (const Row* row : runs) {
    if (row->status != Status::ok) continue;
    for (const double ms : row->round_ms.empty() ? std::vector{*row->step_ms} : row->round_ms) {
      rounds.emplace_back(ms, row->steps_per_sample.value_or(1));
    }
  }
  for (std::size_t i = 0; i < rounds.size(); ++i) {
    text += text.ends_with('[') ? "\n" : ",\n";
    text += fmt::format(R"({{"name":{0},"run_name":{0},"family_index":{1},"per_family_instance_index":0,)"
                        R"("run_type":"iteration","repetitions":{2},"repetition_index":{3},"threads":1,)"
                        R"("iterations":{4},"real_time":{5},"cpu_time":{5},"time_unit":"ms"{6}}})",
                        name, index, rounds.size(), i, rounds[i].second, rounds[i].first,
                        unverified ? R"(,"label":"unverified")" : "");
  }
}

}  // namespace

std::string format_benchmark_json(const Comparison& comparison, Rows Pair::* side) {
  const Row unknown;
  const Row* last = &unknown;
  std::string text = R"({"benchmarks":[)";
  std::size_t index = 0;
  for (const Finding& finding : comparison.findings) {
    if (!finding.is_timed()) continue;
    last = last_timed(finding.pair.*side);
    append_case(text, json_text(finding.pair.name()), index++, finding.pair.*side, finding.unverified);
  }
  text += fmt::format(R"(
],"context":{{"date":{},"host_name":{},"executable":"dnnsweep","json_schema_version":1}}}}
)",
                      json_text(last->time), json_text(last->host));
  return text;
}

}  // namespace dnnsweep
