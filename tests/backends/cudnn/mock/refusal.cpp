#include "tests/backends/cudnn/mock/refusal.hpp"

namespace dnnsweep::mock {
namespace {

std::string message;
bool misused = false;

std::string_view bare_name(std::string_view signature) {
  signature = signature.substr(0, signature.find('('));
  return signature.substr(signature.find_last_of(" :") + 1);
}

}  // namespace

std::optional<Reason> attempt(const Body& body, const Place& place) {
  if (misused) return Reason::misuse;
  try {
    body();
    return std::nullopt;
  } catch (const Refusal& refusal) {
    message = fmt::format("{}: {}", bare_name(place.function_name()), refusal.what());
    misused = refusal.reason == Reason::misuse;
    if (misused) fmt::print(stderr, "mock: {}\n", message);
    return refusal.reason;
  }
}

void forget_misuse() { misused = false; }

const std::string& last_refusal() { return message; }

}  // namespace dnnsweep::mock
