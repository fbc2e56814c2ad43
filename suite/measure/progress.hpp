#pragma once

#include <string>

#include "models/case.hpp"
#include "suite/io/quantity.hpp"

namespace dnnsweep {

/// How far a sweep has come.
struct Progress {
  std::size_t rows_done = 0;
  std::size_t rows = 0;
  std::size_t rounds_done = 0;
  std::size_t rounds = 0;  // of the whole sweep
  Seconds elapsed{};
  Seconds left{};              // an estimate; 0 if there is none
  const Case* spec = nullptr;  // the case that is about to run; null while the ceilings are measured
  std::string activity = {};   // such as "round 2 of 3, onednn (2 threads)"
};

}  // namespace dnnsweep
