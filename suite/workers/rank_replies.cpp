#include "suite/workers/rank_replies.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "suite/io/add_once.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/replies.hpp"
#include "suite/workers/worker_text.hpp"

namespace dnnsweep {

std::vector<Json> split_replies(const Json& reply) {
  std::vector<Json> replies;
  for (const Json& each : reply.at("replies")) {
    try {
      require_ok(each);
    } catch (const CaseError& error) {
      if (std::ranges::count(reply["replies"], each) == std::ssize(reply["replies"]))
        throw;  // no rank stands out
      throw CaseError(error.status, fmt::format("rank {}: {}", replies.size(), error.what()));
    }
    replies.push_back(each);
  }
  return replies;
}

RankPlaces locate_ranks(std::span<const Json> replies) {
  RankPlaces places;
  const Description first = read_description(replies.front());
  const std::string first_host = replies.front().at("setup").get<RankSetup>().host;
  std::map<std::string, std::int64_t> counts;
  std::set<std::string> taken;
  std::set<int> cpus;
  std::vector<std::string> cards;
  for (const Json& reply : replies) {
    const Description rank = read_description(reply);
    const auto setup = reply.at("setup").get<RankSetup>();
    const std::string name = cleaned(fmt::format("rank {} on {}", setup.rank, setup.host));
    if (!rank.unavailable.empty())
      throw CaseError(Status::unsupported, fmt::format("{} cannot run: {}", name, rank.unavailable));
    if (rank.device != first.device || rank.library != first.library) {
      throw CaseError(Status::failed, fmt::format("{} has {} with {}, and rank 0 has {} with {}", name,
                                                  rank.device, rank.library, first.device, first.library));
    }
    places.most_on_a_host = std::max(places.most_on_a_host, ++counts[setup.host]);
    const auto take = [&](const std::string& what) {
      const std::string place = cleaned(fmt::format("{} of {}", what, setup.host));
      if (!taken.insert(place).second) places.shared = place;
    };
    if (!rank.cpu && !rank.device_id.empty()) take(cards.emplace_back(rank.device_id));
    for (const int cpu : rank.cpu ? setup.placement.cores : std::vector<int>()) {
      take(fmt::format("CPU {}", cpu));
      if (setup.host == first_host) cpus.insert(cpu);
    }
  }
  places.hosts = std::ssize(counts);
  places.device_id =
      first.cpu ? "cpu " + cpu_list({cpus.begin(), cpus.end()}) : fmt::to_string(fmt::join(cards, " "));
  return places;
}

Loaded combined(std::span<const Loaded> ranks) {
  Loaded all = ranks.front();
  for (const Loaded& rank : ranks.subspan(1)) {
    all.memory_bytes = std::max(all.memory_bytes, rank.memory_bytes);
    for (const std::string& note : rank.notes) add_once(all.notes, note);
  }
  return all;
}

Sample combined(std::span<const Sample> ranks) {
  Sample slowest = std::ranges::max(ranks, {}, &Sample::seconds);
  std::optional<double>& joules = slowest.sensors.joules = 0;
  for (const Sample& rank : ranks)
    joules = joules && rank.sensors.joules ? std::optional(*joules + *rank.sensors.joules) : std::nullopt;
  return slowest;
}

Reading combined(std::span<const Reading> ranks) {
  Reading total = ranks.front();
  for (const Reading& rank : ranks.subspan(1)) {
    total.value += rank.value;
    if (rank.checksum.size() != total.checksum.size()) total.checksum.clear();
    for (std::size_t j = 0; j < total.checksum.size(); ++j) total.checksum[j] += rank.checksum[j];
  }
  return total;
}

Ceilings combined(std::span<const Ceilings> ranks) {
  Ceilings total;
  for (const Ceilings& rank : ranks) {
    total.flops_per_s += rank.flops_per_s;
    total.bytes_per_s += rank.bytes_per_s;
  }
  return total;
}

}  // namespace dnnsweep
