// What each operation of the graph API computes. The real library has checked its sizes by then.
#pragma once

#include "tests/backends/cudnn/mock/descriptor.hpp"

namespace dnnsweep::mock {

struct Operands {
  /// An input as it enters a matmul.
  Array factor(Name name) const;

  const Descriptor& operation;
  std::function<const Array&(Name)> input;
  Sizes output_sizes;
  Type multiplied;  // what an fp32 factor is rounded to
};

struct Rule {
  Name output;
  Array (*compute)(const Operands&);
  // The attributes by which a convolution stores alpha * its result + beta * what is there.
  std::optional<std::pair<Name, Name>> blend = {};
};

Rule rule_for(const Descriptor& operation);

/// A tensor descriptor, as a view without an address.
View layout_of(const Descriptor& tensor);

Array convolution_forward(const Operands& operands);
Array convolution_backward_data(const Operands& operands);
Array convolution_backward_filter(const Operands& operands);

}  // namespace dnnsweep::mock
