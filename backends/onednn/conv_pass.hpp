// One pass of a convolution: a single call of oneDNN on all threads, or a single-threaded call for each part.
#pragma once

#include "backends/onednn/compiler.hpp"
#include "backends/onednn/conv_parts.hpp"

namespace dnnsweep::onednn {

class ConvPass {
 public:
  using Describe = std::function<dnnl::primitive_desc(const ConvShapes&)>;

  /// The parts are passed over unless oneDNN has the whole's kernel for each, and one weight layout for all.
  /// `weights_role` is DNNL_ARG_WEIGHTS or DNNL_ARG_DIFF_WEIGHTS.
  ConvPass(const Describe& describe, int weights_role, const ConvShapes& whole, std::vector<ConvPart> parts);

  /// The layout of the whole filter.
  const Layout& weights() const { return weights_; }
  /// How many calls it takes.
  std::int64_t count() const { return std::ssize(parts_); }
  /// How the first call takes an argument.
  Layout layout(int role) const { return descriptions_[0].query_md(dnnl::query::exec_arg_md, role); }
  std::int64_t weight_bytes() const { return bytes_of(layout(weights_role_)); }

  /// The parts' weight gradients go end to end.
  void emit(Compiler& c, const std::vector<Argument>& arguments) const;

 private:
  Layout weights_of(const dnnl::primitive_desc& description) const {
    return description.query_md(dnnl::query::exec_arg_md, weights_role_);
  }
  std::int64_t offset_bytes(int role, std::size_t part, std::int64_t element_bytes) const;

  int weights_role_;
  std::vector<dnnl::primitive_desc> descriptions_;  // one for each shape of part
  std::vector<ConvPart> parts_;
  std::vector<std::size_t> kinds_;  // of each part, its place in descriptions_
  Layout weights_;
};

}  // namespace dnnsweep::onednn
