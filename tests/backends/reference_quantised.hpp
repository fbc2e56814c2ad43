// The quantised precisions by their definitions, in double precision. This shares no code with any backend.
#pragma once

#include "suite/verify/reference.hpp"

namespace dnnsweep::testing {

using namespace verify;

/// To the nearest number with so many significant bits, and to the even one of two.
double rounded_to_bits(double x, int bits);

/// The values that a weight stands for once it is quantised: its integers or E4M3 values times their scales.
Values quantised_weight(Values weight, std::int64_t outputs, Precision precision);

/// The same for an input, whose scale comes from its values in an unquantised pass.
Values quantised_input(Values input, const Values& unquantised, Precision precision);

/// What a layer of experts gives for its operands' `values`, which are not yet quantised.
Values quantised_experts(const Experts& op, const std::map<TensorId, Values>& values,
                         const Reference& unquantised, Precision precision);

}  // namespace dnnsweep::testing
