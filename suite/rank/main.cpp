// dnnsweep-rank: what a launcher starts for each rank of a case. See suite/workers/launch.hpp.
#include <fmt/format.h>

#include "suite/workers/launch.hpp"

int main(int argc, char** argv) try {
  if (argc == 3) dnnsweep::become_rank(argv[1], argv[2]);
  fmt::print(stderr, "This program starts a rank for dnnsweep. Try: dnnsweep run scaling\n");
  return 2;
} catch (const std::exception& error) {
  fmt::print(stderr, "dnnsweep-rank: {}\n", error.what());
  return 1;
}
