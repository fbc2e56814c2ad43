// The arithmetic that batch norm and layer norm share. An array is taken as so many rows of equal length.
#pragma once

#include "tests/backends/cudnn/mock/array.hpp"

namespace dnnsweep::mock {

/// One of each for a row.
struct Moments {
  Array mean;
  Array inverse_deviation;  // 1 / sqrt(biased variance + epsilon)
};

Array times(Array a, const Array& b);
Array row_sums(const Array& x, Index rows);

Moments moments_of(const Array& x, Index rows, double epsilon);
Array normalised(Array x, const Moments& moments);
/// The gradient of x, from that of `normal` = normalised(x, moments_of(x)).
Array normalised_backward(Array gradient, const Array& normal, const Moments& moments);

}  // namespace dnnsweep::mock
