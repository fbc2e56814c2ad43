// Measuring on several cards of a host at once, with one process for each.
#pragma once

#include "suite/measure/schedule.hpp"

namespace dnnsweep {

/// As measure(). The platforms that have a CardRole first measure their cases side by side. The platforms on
/// the CPU and the cases of several ranks follow, as they need the whole host.
void measure_on_cards(std::span<const Case> cases, std::span<const Platform> platforms,
                      MeasureOptions options, const std::function<void(Row)>& on_row);

}  // namespace dnnsweep
