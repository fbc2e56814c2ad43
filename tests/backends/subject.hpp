// A backend under test, and what it can be seen to compute.
#pragma once

#include <memory>

#include "suite/workers/worker.hpp"
#include "tests/backends/reference.hpp"

namespace dnnsweep::testing {

/// One of onednn, onednn_avx2, onednn_serial, cudnn, mock, torch and jax. After cudnn or mock, _padded or
/// _rearranged forces a set of variants. Its worker is looked for in the build, or in the folder that
/// DNNSWEEP_TEST_BIN names.
class Subject {
 public:
  explicit Subject(std::string name) : name_(std::move(name)) {}

  bool built() const { return std::filesystem::exists(program()); }
  /// Why it cannot run here, or nothing.
  std::string unavailable();
  /// One process is reused until it is discarded.
  Worker& worker();
  void discard_worker() { worker_.reset(); }
  Values read(TensorId id, Part part);

 private:
  std::filesystem::path program() const;

  std::string name_;
  std::unique_ptr<Worker> worker_;
};

struct Fingerprint {
  double loss = 0;
  double gradient_norm = 0;  // training only
  double second_loss = 0;    // of the second step
  Checksum checksum;
};

struct Observation {
  Fingerprint fingerprint;
  Fingerprint uninspected;               // of the program that would be timed
  std::map<TensorId, Values> outputs;    // of the nodes that every backend must keep
  std::map<TensorId, Values> gradients;  // of the parameters, in training
  std::map<TensorId, Values> updated;    // the parameters after one step of training
};

Observation observe(Subject& subject, const Graph& graph);

}  // namespace dnnsweep::testing
