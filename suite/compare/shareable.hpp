#pragma once

#include "suite/compare/comparison.hpp"

namespace dnnsweep {

/// The comparison with its notes, differences and remarks as a Redactor shows them.
Comparison shareable(Comparison comparison);

}  // namespace dnnsweep
