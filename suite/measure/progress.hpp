#pragma once

#include <string>

#include "suite/io/quantity.hpp"

namespace dnnsweep {

/// How far a sweep has come.
struct Progress {
  std::size_t rows_done = 0;
  std::size_t rows = 0;
  Seconds elapsed{};
  Seconds left{};             // an estimate; 0 if there is none
  std::string activity = {};  // the round that is about to start
};

}  // namespace dnnsweep
