#include "suite/measure/cards.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <sstream>

#include "backends/worker/channel.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/record.hpp"
#include "suite/measure/selection.hpp"
#include "suite/results/columns.hpp"

namespace dnnsweep {
namespace {

using Clock = std::chrono::steady_clock;

/// The first character of a line from a card's process. The rest of the line is as the comments say.
enum class Message : char {
  row = 'r',       // its line of a results file
  warning = 'w',   // the text
  progress = 'p',  // the rounds done, all rounds, and the seconds left
  error = 'e',     // the text
  done = 'd',
};

/// A forked copy of this program that measures on one card. After each message it waits for an empty line.
class CardProcess {
 public:
  CardProcess(std::span<const Case> cases, std::span<const Platform> platforms, const MeasureOptions& options)
      : each_(platforms.front().card_role == CardRole::each), device_(platforms.front().placement.device) {
    std::array<int, 2> ends{};
    const pid_t parent = getpid();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) pid_ = fork();
    if (pid_ < 0)
      throw std::system_error(errno, std::generic_category(), "cannot start the process for a card");
    const Descriptor other(ends[pid_ == 0 ? 0 : 1]);
    socket_ = Descriptor(ends[pid_ == 0 ? 1 : 0]);
    channel_.emplace(socket_.get());
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int signal : {SIGINT, SIGTERM}) {
      if (std::signal(signal, SIG_DFL) == SIG_IGN)
        std::signal(signal, SIG_IGN);  // only the parent gives advice
    }
    if (getppid() == parent) measure_and_send(cases, platforms, options);
    _exit(0);
  }
  ~CardProcess() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  CardProcess(const CardProcess&) = delete;
  CardProcess& operator=(const CardProcess&) = delete;

  int socket() const { return done_ ? -1 : socket_.get(); }
  const Progress& progress() const { return progress_; }

  void receive(const Warn& warn, const std::function<void(Row)>& on_row) {
    const std::optional<std::string> line = channel_->receive();
    if (!line) throw std::runtime_error(fmt::format("device {}: its process died", device_));
    channel_->send("");
    const std::string text = line->substr(1);
    switch (static_cast<Message>(line->front())) {
      case Message::row: {
        Row row = parse_results("a card's row", format_results({}) + text + '\n').at(0);
        row.one_of_several_cards = each_;
        return on_row(std::move(row));
      }
      case Message::warning:
        if (warn) warn(text);
        return;
      case Message::progress: {
        double seconds = 0;
        std::istringstream(text) >> progress_.rounds_done >> progress_.rounds >> seconds;
        progress_.left = Seconds(seconds);
        return;
      }
      case Message::error:
        throw std::runtime_error(fmt::format("device {}: {}", device_, text));
      case Message::done:
        done_ = true;
        progress_ = {.rounds_done = progress_.rounds, .rounds = progress_.rounds};
    }
  }

 private:
  void send(Message kind, std::string_view text = {}) {
    channel_->send(static_cast<char>(kind) + one_line(trimmed(text)));
    channel_->receive();
  }

  void measure_and_send(std::span<const Case> cases, std::span<const Platform> platforms,
                        MeasureOptions options) {
    options.on_warning = [&](const std::string& text) { send(Message::warning, text); };
    options.on_progress = [&](const Progress& now) {
      send(Message::progress, fmt::format("{} {} {}", now.rounds_done, now.rounds, now.left.count()));
    };
    try {
      measure(cases, platforms, options, [&](const Row& row) { send(Message::row, result_line(row)); });
      send(Message::done);
    } catch (const std::exception& error) {
      send(Message::error, error.what());
    }
  }

  bool each_;
  std::string device_;
  pid_t pid_ = -1;
  Descriptor socket_;
  std::optional<Channel> channel_;
  Progress progress_;
  bool done_ = false;
};

Progress total_progress(const std::list<CardProcess>& cards, Seconds elapsed) {
  Progress total{.elapsed = elapsed, .activity = "on " + counted(cards.size(), "card")};
  for (const CardProcess& card : cards) {
    total.rounds_done += card.progress().rounds_done;
    total.rounds += card.progress().rounds;
    total.left = std::max(total.left, card.progress().left);
  }
  return total;
}

void collect(std::list<CardProcess>& cards, const MeasureOptions& options,
             const std::function<void(Row)>& on_row) {
  const auto start = Clock::now();
  while (std::ranges::any_of(cards, [](const CardProcess& card) { return card.socket() >= 0; })) {
    std::vector<pollfd> watched;
    for (const CardProcess& card : cards) watched.push_back({card.socket(), POLLIN, 0});
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    auto ready = watched.begin();
    for (CardProcess& card : cards) {
      if ((ready++)->revents != 0) card.receive(options.on_warning, on_row);
    }
    if (options.on_progress) options.on_progress(total_progress(cards, Clock::now() - start));
  }
}

}  // namespace

void measure_on_cards(std::span<const Case> cases, std::span<const Platform> platforms,
                      MeasureOptions options, const std::function<void(Row)>& on_row) {
  refuse_simulated(platforms);
  const auto start = Clock::now();
  options.labels.run_id = new_run_id();
  const auto wanted = options.wanted ? options.wanted : [](const Case&, const Platform&) { return true; };
  const auto side_by_side = [](const Case& spec, const Platform& platform) {
    return platform.card_role != CardRole::none && !spec.settings().data_parallel();
  };

  std::map<int, std::vector<Platform>> by_card;
  for (const Platform& platform : platforms) {
    if (platform.card_role != CardRole::none) by_card[platform.card_index].push_back(platform);
  }
  if (!by_card.empty()) {
    // All of a case's backends use the same card, and the cases that are left are divided evenly.
    std::vector<Case> left;
    std::ranges::copy_if(cases, std::back_inserter(left), [&](const Case& spec) {
      return std::ranges::any_of(
          platforms, [&](const Platform& each) { return side_by_side(spec, each) && wanted(spec, each); });
    });
    std::list<CardProcess> cards;
    for (const auto& [index, on_card] : by_card) {
      if (on_card.size() != by_card.at(0).size())
        throw InputError("the backends see different numbers of cards; list those to use with --device");
      const bool each = on_card.front().card_role == CardRole::each;
      cards.emplace_back(each ? left : take_shard(left, {index, static_cast<int>(by_card.size())}), on_card,
                         options);
    }
    collect(cards, options, on_row);
    if (options.budget) *options.budget -= Clock::now() - start;
  }
  options.wanted = [&](const Case& spec, const Platform& platform) {
    return !side_by_side(spec, platform) && wanted(spec, platform);
  };
  measure(cases, platforms, options, on_row);
}

}  // namespace dnnsweep
