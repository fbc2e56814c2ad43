// A calibration for standard output.
#pragma once

#include "suite/compare/calibration.hpp"
#include "suite/io/screen.hpp"

namespace dnnsweep {

/// The figures of each case, followed by the conclusions.
std::string format_calibration(const Calibration& calibration, const Screen& screen);

}  // namespace dnnsweep
