// A few operations that one of cuDNN's engines is to run together.
#pragma once

#include <optional>
#include <string>

#include "backends/cudnn/descriptors.hpp"
#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

/// A tensor of an EngineGraph.
struct Value {
  Descriptor descriptor;
  Layout layout;
};

enum class Search {
  recommended,  // the engines that cuDNN expects to be fast
  any,          // and its fallbacks, if none of those works
};

class EngineGraph {
 public:
  /// `name` is what profiles call it.
  EngineGraph(GpuLowering& gpu, std::string name) : gpu_(gpu), name_(std::move(name)) {}

  /// A tensor in memory. The plan takes their addresses in the order in which they were made.
  Value operand(const Layout& layout, Type type);
  Value operand(const Layout& layout) { return operand(layout, gpu_.type()); }
  /// A tensor that only passes from one operation to the next.
  Value intermediate(const Layout& layout, cudnnDataType_t type = CUDNN_DATA_FLOAT);
  Value scalar(float value);

  /// Adds an operation that is not finalized yet.
  void add(const Descriptor& operation) { operations_.push_back(operation); }

  // These return their result: `out`, or else an fp32 intermediate.
  using Out = std::optional<Value>;
  Value pointwise(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs, const Out& out = {});
  Value activate(Activation activation, const Value& x, const Value& out);
  /// x where the row is not before the column, and minus infinity elsewhere.
  Value mask_causally(const Value& x);
  Value matmul(const Value& a, const Value& b, const Out& out = {});
  /// Over the last axis, or over the one in which `out` is smaller than x.
  Value reduce(cudnnReduceTensorOp_t kind, const Value& x, const Out& out = {});
  /// In the case's type, as it feeds a matmul.
  Value transpose(const Value& x);

  /// Finalizes the graph and chooses an engine. If none works, the tuner has the reason.
  std::optional<Plan> plan(Search search);

 private:
  Value tensor(const Layout& layout, cudnnDataType_t type, std::optional<Descriptor::Name> flag);
  Value apply(Descriptor settings, const std::vector<Value>& inputs, const Value& out);
  std::vector<Candidate> candidates(const Descriptor& graph, cudnnBackendHeurMode_t mode) const;

  GpuLowering& gpu_;
  std::string name_;
  std::vector<Descriptor> operations_;
  Index last_id_ = 0;
  Shape operand_ids_, scalar_ids_;
  std::vector<Index> operand_bytes_;
  std::shared_ptr<std::vector<float>> scalars_ = std::make_shared<std::vector<float>>();
};

}  // namespace dnnsweep::cudnn
