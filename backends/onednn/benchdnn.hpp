// The command line of benchdnn, oneDNN's own benchmark, that repeats each of our calls of the library.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backends/onednn/primitive.hpp"

namespace dnnsweep::onednn {

/// Runs `work`, and gives a line for each distinct call that it made on any thread.
std::vector<std::string> benchdnn_lines(const std::function<void()>& work);

/// True only within benchdnn_lines(). Each call of the library then reports itself with one of the next two.
extern bool recording_calls;

void record_call(const dnnl::primitive& primitive, bool weight_scales, bool output_scale);
/// benchdnn has no driver for sgemm, so its line is that of a matmul with the same operands.
void record_sgemm(const Layout& a, const Layout& b, const Layout& c, bool adding);

}  // namespace dnnsweep::onednn
