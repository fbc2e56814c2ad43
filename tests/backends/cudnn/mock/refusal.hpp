// The errors of mocked calls. A backend may fall back after most of them, but a misuse fails every later call
// too, as an illegal access does on a device, so no fallback can hide it.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string>

namespace dnnsweep::mock {

enum class Reason { misuse, unsupported, no_memory, breaks_capture, no_kernel_image };

struct Refusal : std::runtime_error {
  Refusal(Reason why, const std::string& message) : std::runtime_error(message), reason(why) {}
  Reason reason;
};

/// For preconditions in NVIDIA's documentation.
template <class... Arguments>
void require(bool holds, fmt::format_string<const Arguments&...> fault, const Arguments&... arguments) {
  if (!holds) throw Refusal(Reason::misuse, fmt::format(fault, arguments...));
}

/// For requests that are valid, but that a library need not support.
inline void supported_if(bool holds, const char* otherwise) {
  if (!holds) throw Refusal(Reason::unsupported, otherwise);
}

using Body = std::function<void()>;
using Place = std::source_location;

/// Runs the body of an entry point, and returns the reason if it refused.
std::optional<Reason> attempt(const Body& body, const Place& place);

/// Lets calls succeed again after a misuse.
void forget_misuse();

/// The last refusal, with the name of its entry point.
const std::string& last_refusal();

}  // namespace dnnsweep::mock
