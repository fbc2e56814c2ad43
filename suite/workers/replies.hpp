// A worker's replies, checked and cleaned before anything is stored.
#pragma once

#include "backends/worker/json.hpp"

namespace dnnsweep {

// Each throws a std::exception that says what is wrong with a reply.

/// Returns a reply whose status is `ok`. Any other throws CaseError with the worker's status and message.
Json parse_reply(std::string_view line);
void require_ok(const Json& reply);

Description read_description(const Json& reply);
Loaded read_loaded(const Json& reply);
Sample read_sample(const Json& reply);
Reading read_loss(const Json& reply);
Reading read_gradient_norm(const Json& reply);
std::vector<std::string> read_digests(const Json& reply);
std::vector<float> read_values(const Json& reply);
std::vector<KernelTime> read_kernel_times(const Json& reply);
Ceilings read_ceilings(const Json& reply);

}  // namespace dnnsweep
