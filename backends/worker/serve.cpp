// The loops that pass requests to the server: of a single worker, and of each rank of a launched one.
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <thread>

#include "backends/worker/channel.hpp"
#include "backends/worker/communicator.hpp"
#include "backends/worker/server.hpp"

namespace dnnsweep {
namespace {

bool connected() {
  struct stat info{};
  return fstat(protocol_descriptor, &info) == 0 && S_ISSOCK(info.st_mode);
}

std::optional<RankSetup> rank_setup() {
  const char* text = std::getenv(rank_variable);
  return text ? std::optional(Json::parse(text).get<RankSetup>()) : std::nullopt;
}

/// The launcher then ends the other ranks, and the suite finds this line in its output.
[[noreturn]] void abort_ranks(const RankSetup& setup, std::string_view status, std::string_view message) {
  fmt::print(stderr, "rank {}: {}: {}\n", setup.rank, status, message);
  std::_Exit(1);
}

/// Rank 0 may be waiting in a collective when the suite dies.
void abort_after_hangup(const RankSetup& setup) {
  pollfd suite{.fd = setup.descriptor, .events = POLLRDHUP, .revents = 0};
  while (poll(&suite, 1, -1) <= 0) {
  }
  std::this_thread::sleep_for(std::chrono::seconds(2));
  abort_ranks(setup, "failed", "dnnsweep has disconnected");
}

/// After an error in such a request, the other ranks may be waiting for this one in a collective.
bool communicates(const std::string& line) {
  constexpr auto requests = name_list("join", "run", "gradient_norm", "profile");
  return std::ranges::count(requests, Json::parse(line).at("request").get<std::string>()) > 0;
}

int serve_rank(Backend& backend, const RankSetup& setup) try {
  Communicator& ranks = communicator();
  if (ranks.size() != setup.ranks || ranks.rank() != setup.rank) {
    abort_ranks(setup, "failed",
                fmt::format("{} sees {} ranks, not {}; use a launcher that belongs to this MPI",
                            ranks.library(), ranks.size(), setup.ranks));
  }
  const bool speaks = setup.rank == 0;
  if (speaks) std::thread(abort_after_hangup, setup).detach();
  Channel suite(setup.descriptor);
  Server server(backend, setup);
  for (std::string line; !(line = ranks.broadcast(speaks ? suite.receive().value_or("") : "")).empty();) {
    const Json reply = server.reply_to(line);
    if (reply["status"] != Status::ok && communicates(line))
      abort_ranks(setup, reply["status"].get<std::string>(), reply["message"].get<std::string>());
    Json replies = Json::array();
    for (const std::string& each : ranks.gather(to_line(reply))) replies.push_back(Json::parse(each));
    if (speaks) suite.send(to_line({{"status", Status::ok}, {"replies", replies}}));
  }
  ranks.finalise();
  return 0;
} catch (const std::exception& error) {
  abort_ranks(setup, "failed", error.what());
}

}  // namespace

std::optional<Placement> coming_placement() {
  if (const auto setup = rank_setup()) return setup->placement;
  if (!connected()) return {};
  std::string text;
  while (text.find('\n') == std::string::npos) {
    text.resize(text.size() + 4096);
    const ssize_t size = recv(protocol_descriptor, text.data(), text.size(), MSG_PEEK);
    if (size <= 0) return {};
    text.resize(size);
  }
  return Json::parse(text.substr(0, text.find('\n'))).get<Placement>();
}

int serve(Backend& backend) {
  if (const auto setup = rank_setup()) return serve_rank(backend, *setup);
  if (!connected()) {
    fmt::print(stderr, "This program is a worker that dnnsweep starts. Try: dnnsweep info\n");
    return 2;
  }
  Channel channel(protocol_descriptor);
  Server server(backend);
  while (const auto line = channel.receive()) {
    if (!channel.send(to_line(server.reply_to(*line)))) break;
  }
  return 0;
}

}  // namespace dnnsweep
