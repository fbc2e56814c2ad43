#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "backends/worker/backend.hpp"
#include "backends/worker/channel.hpp"
#include "backends/worker/json.hpp"

namespace dnnsweep {
namespace {

class Server {
 public:
  explicit Server(Backend& backend) : backend_(backend) {}

  Json answer(const Json& request) {
    const auto name = request.at("request").get<std::string>();
    if (name == "describe") {
      Json reply = backend_.describe(request.get<Placement>());
      reply["protocol"] = protocol_version;
      reply["features"] = all_features();
      return reply;
    }
    if (name == "load") {
      model_.reset();
      auto graph = request.at("graph").get<Graph>();
      training_ = graph.settings.training();
      model_ = backend_.load(std::move(graph), request.get<LoadOptions>());
      return model_->summary();
    }
    if (name == "unload") {
      model_.reset();
      return Json::object();
    }
    if (name == "run") return run(request.at("steps"));
    if (name == "loss") return reading(name, model().loss(), !training_);
    if (name == "gradient_norm") return reading(name, model().gradient_norm(), training_);
    if (name == "read") return {{"values", model().read(request.at("tensor"), request.at("part"))}};
    if (name == "profile") return {{"kernels", model().profile(request.at("steps"))}};
    if (name == "ceilings") return backend_.ceilings(request.at("precision"));
    throw CaseError(Status::unsupported, fmt::format("unknown request '{}'", name));
  }

 private:
  LoadedModel& model() {
    if (!model_) throw CaseError(Status::failed, "no model is loaded");
    return *model_;
  }

  Json reading(const std::string& name, double value, bool with_checksum) {
    Json reply{{name, value}};
    if (with_checksum) reply["checksum"] = model().checksum();
    return reply;
  }

  Sample run(std::int64_t steps) {
    LoadedModel& loaded = model();
    const auto start = std::chrono::steady_clock::now();
    loaded.run(steps);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return {elapsed.count(), loaded.sensors(elapsed.count())};
  }

  Backend& backend_;
  std::unique_ptr<LoadedModel> model_;
  bool training_ = false;
};

Json refusal(Status status, const char* message) { return {{"status", status}, {"message", message}}; }

bool connected() {
  struct stat info{};
  return fstat(protocol_descriptor, &info) == 0 && S_ISSOCK(info.st_mode);
}

}  // namespace

std::optional<Placement> coming_placement() {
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
  if (!connected()) {
    fmt::print(stderr, "This program is a worker that dnnsweep starts. Try: dnnsweep info\n");
    return 2;
  }
  Channel channel(protocol_descriptor);
  Server server(backend);
  while (const auto line = channel.receive()) {
    Json reply;
    try {
      reply = server.answer(Json::parse(*line));
      reply["status"] = Status::ok;
    } catch (const CaseError& error) {
      reply = refusal(error.status, error.what());
    } catch (const std::bad_alloc&) {
      reply = refusal(Status::out_of_memory, "the host has no memory left");
    } catch (const std::exception& error) {
      reply = refusal(Status::failed, error.what());
    }
    if (!channel.send(to_line(reply))) break;
  }
  return 0;
}

}  // namespace dnnsweep
