// Turns a request into calls of a backend, and their result into the reply.
#pragma once

#include "backends/worker/backend.hpp"
#include "backends/worker/json.hpp"

namespace dnnsweep {

class Server {
 public:
  /// `setup` is present in a rank that a launcher started.
  explicit Server(Backend& backend, std::optional<RankSetup> setup = {})
      : backend_(backend), setup_(std::move(setup)) {}

  /// An exception becomes the reply's status and message.
  Json reply_to(const std::string& line);

 private:
  Json answer(const Json& request);
  Json describe(const Json& request);
  Loaded load(const Json& request);
  LoadedModel& model();
  Json reading(const std::string& name, double value, bool with_checksum);
  Sample run(std::int64_t steps, Portion portion);

  Backend& backend_;
  std::optional<RankSetup> setup_;
  std::unique_ptr<LoadedModel> model_;
  bool training_ = false;
};

}  // namespace dnnsweep
