// The time of one case's step, by operation.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/worker/protocol.hpp"
#include "models/case.hpp"

namespace dnnsweep {

/// A kernel's part of an operation's time. It has no FLOPs or bytes, as the graph counts only the
/// operation's.
struct KernelPart {
  std::string name = {};  // without a semicolon
  double time_ms = 0;

  bool operator==(const KernelPart&) const = default;
};

/// One node in one direction, the reorders for one node, or the whole update.
struct Operation {
  std::string node = {};  // empty for the update, and for work on behalf of several nodes
  std::string op = {};    // such as `conv`; empty where `node` is
  Direction direction = Direction::forward;
  std::string kernel = {};  // the distinct names, joined by " + "
  double time_ms = 0;
  std::optional<std::int64_t> flops = {};  // absent where it has no matmul or convolution
  std::optional<std::int64_t> bytes = {};
  std::string shapes = {};             // of the node: "8x64, 32x64, 32 -> 8x32"
  std::string benchdnn = {};           // the distinct commands, joined by " ; "
  std::vector<KernelPart> parts = {};  // in the order of the step; none from a file without `kernel_ms`

  std::optional<double> intensity() const;
  std::optional<double> gflops_per_s() const;
  /// What a breakdown counts it under: its op, or else `reorder`, `update`, `reduce`, `feed` or `other`.
  std::string kind() const;

  bool operator==(const Operation&) const = default;
};

struct Profile {
  Case spec = {};
  std::string backend = {};
  std::string device = {};
  std::optional<std::int64_t> threads = {};
  std::string library = {};
  std::optional<double> peak_gflops_per_s = {};
  std::optional<double> bandwidth_gb_per_s = {};
  double step_ms = 0;  // of the fastest unprofiled sample
  std::vector<Operation> operations = {};
  double left_out_ms = 0;  // of the operations that --where removed

  /// Of all the operations, also those left out.
  double kernels_ms() const;
  /// Whether timing each kernel on a GPU has made their sum clearly longer than the step.
  bool is_inflated() const { return !threads && kernels_ms() > 1.05 * step_ms; }
  /// PlatformKey::name(), with the device where there is no thread count.
  std::string platform() const;

  bool operator==(const Profile&) const = default;
};

}  // namespace dnnsweep
