// dnnsweep-rank: what a launcher starts for each rank of a case. See suite/workers/launch.hpp.
#include <fmt/format.h>

#include <csignal>

#include "suite/workers/launch.hpp"

#ifdef __SANITIZE_ADDRESS__
/// This program inherits the launcher's LD_PRELOAD.
extern "C" const char* __asan_default_options() { return "verify_asan_link_order=0"; }
#endif

int main(int argc, char** argv) try {
  if (argc == 3) dnnsweep::become_rank(argv[1], argv[2]);
  fmt::print(stderr, "This program starts a rank for dnnsweep. Try: dnnsweep run scaling\n");
  return 2;
} catch (const std::exception& error) {
  fmt::print(stderr, "dnnsweep-rank: {}\n", error.what());
  // After a plain exit, MPICH's launcher would leave the other ranks waiting for this one.
  std::raise(SIGKILL);
  return 1;
}
