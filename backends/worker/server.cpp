#include "backends/worker/server.hpp"

#include <fmt/format.h>

#include "backends/worker/communicator.hpp"
#include "models/graph/batch.hpp"

namespace dnnsweep {
namespace {

Json refusal(Status status, const char* message) { return {{"status", status}, {"message", message}}; }

}  // namespace

Json Server::reply_to(const std::string& line) {
  try {
    Json reply = answer(Json::parse(line));
    reply["status"] = Status::ok;
    return reply;
  } catch (const CaseError& error) {
    return refusal(error.status, error.what());
  } catch (const std::bad_alloc&) {
    return refusal(Status::out_of_memory, "the host has no memory left");
  } catch (const std::exception& error) {
    return refusal(Status::failed, error.what());
  }
}

Json Server::answer(const Json& request) {
  const auto name = request.at("request").get<std::string>();
  if (name == "describe") return describe(request);
  if (name == "load") return load(request);
  if (name == "unload") {
    model_.reset();
    return Json::object();
  }
  if (name == "join") {
    const std::string collectives = model().join();
    return {{"collectives", collectives}, {"notes", model().summary().notes}};
  }
  if (name == "run") return run(request.at("steps"), request.value("portion", Portion::step));
  if (name == "loss") return reading(name, model().loss(), !training_);
  if (name == "gradient_norm") return reading(name, model().gradient_norm(), training_);
  if (name == "weights") return {{"digests", Json::array({model().weights_digest()})}};
  if (name == "read") return {{"values", model().read(request.at("tensor"), request.at("part"))}};
  if (name == "profile") return {{"kernels", model().profile(request.at("steps"))}};
  if (name == "ceilings") return backend_.ceilings(request.at("precision"));
  throw CaseError(Status::unsupported, fmt::format("unknown request '{}'", name));
}

Json Server::describe(const Json& request) {
  Description description = backend_.describe(setup_ ? setup_->placement : request.get<Placement>());
  description.features = all_features();
  if (description.ranks_unavailable.empty()) description.ranks_unavailable = why_no_mpi();
  Json reply = description;
  reply["protocol"] = protocol_version;
  if (setup_) reply["setup"] = *setup_;
  return reply;
}

Loaded Server::load(const Json& request) {
  model_.reset();
  auto graph = request.at("graph").get<Graph>();
  if (const std::int64_t ranks = setup_ ? setup_->ranks : 1; ranks != graph.settings.rank_count()) {
    throw CaseError(Status::failed, fmt::format("the graph is for {} ranks, and the worker has {}",
                                                graph.settings.rank_count(), ranks));
  }
  training_ = graph.settings.training();
  model_ = backend_.load(rank_share(std::move(graph), setup_ ? setup_->rank : 0), request.get<LoadOptions>());
  return model_->summary();
}

LoadedModel& Server::model() {
  if (!model_) throw CaseError(Status::failed, "no model is loaded");
  return *model_;
}

Json Server::reading(const std::string& name, double value, bool with_checksum) {
  Json reply{{name, value}};
  if (with_checksum) reply["checksum"] = model().checksum();
  return reply;
}

Sample Server::run(std::int64_t steps, Portion portion) {
  LoadedModel& loaded = model();
  if (setup_) communicator().barrier();
  const auto start = std::chrono::steady_clock::now();
  loaded.run(steps, portion);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {elapsed.count(), loaded.sensors(elapsed.count())};
}

}  // namespace dnnsweep
