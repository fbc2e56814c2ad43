#include "tests/backends/known_refusals.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

namespace dnnsweep::testing {
namespace {

/// Regular expressions, each for the whole of its text. A CPU's device is "cpu" and its instruction set, and
/// any other's is "gpu" and its compute capability.
struct Known {
  const char* backend;
  const char* device;
  const char* precision;
  const char* test;
  const char* message;
};

constexpr Known known[] = {
    {"onednn.*", "cpu (sse41|avx|avx2|avx2_vnni)", "bf16|fp16", ".*", "oneDNN has no .*"},
    {"onednn.*", "cpu avx512_core(_vnni|_bf16)?", "fp16", ".*", "oneDNN has no .*"},
    // This instruction set has 16-bit kernels for inference only, and none for recurrent cells.
    {"onednn.*", "cpu avx2_vnni_2", "bf16|fp16", ".*", "oneDNN cannot train .*"},
    {"onednn.*", "cpu avx2_vnni_2", "bf16|fp16", "(rnn|lstm|gru).*", "oneDNN cannot infer .*"},
    {"onednn.*", "cpu .*", "fp16", "(rnn|lstm|gru).*", "oneDNN cannot (train|infer) .*"},
    {"onednn.*", "cpu (sse41|avx)", "int8|w8a16|w4a16", ".*", ".* needs AVX2, .*"},
    {"onednn.*", "cpu .*", "fp8", ".*", "fp8 needs AVX10.2 with AMX, .*"},
    {".*", ".*", "int8|fp8", "rnn/.*", ".* is not defined for recurrent cells"},
    {"cudnn.*", "gpu sm_(7.|8[0-7])", "fp8", ".*", "fp8 needs a card of sm_89 or newer"},
    {"torch.*", "gpu .*", "int8|fp8", "conv.*", "PyTorch has no .* convolution on this device"},
    {"jax", "cpu .*", "int8", "conv.*", "JAX has no int8 convolution on this device"},
    {"cudnn.*", "gpu sm_7.", "tf32|bf16|int8", ".*", ".* needs a card of sm_80 or newer"},
    {"(cudnn|mock).*", "gpu .*", "bf16", ".*", "recurrent layers in bf16 need cuDNN 9.13.0 or newer, .*"},
    {"torch|jax", "cpu .*", "tf32", ".*", "(PyTorch|JAX) has no tf32 on this device"},
    {"torch|jax", "gpu (sm_)?[5-7].*", "tf32|bf16", ".*", "(PyTorch|JAX) has no .* on this device"},
};

bool matches(const std::string& text, const char* pattern) {
  return ::testing::Value(text, ::testing::MatchesRegex(pattern));
}

}  // namespace

bool is_known(const Refusal& refusal) {
  const std::string device =
      fmt::format("{} {}", refusal.description.cpu ? "cpu" : "gpu", refusal.description.isa);
  return std::ranges::any_of(known, [&](const Known& each) {
    return matches(refusal.backend, each.backend) && matches(device, each.device) &&
           matches(std::string(name_of(refusal.precision)), each.precision) &&
           matches(refusal.test, each.test) && matches(refusal.message, each.message);
  });
}

}  // namespace dnnsweep::testing
