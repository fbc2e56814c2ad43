// dnnsweep-bandwidth: prints the bytes a second that the OpenMP threads read, for the Python workers.
#include <cstdio>
#include <new>

#include "backends/bandwidth/bandwidth.hpp"

int main() try { std::printf("%.0f\n", dnnsweep::measure_read_bandwidth()); } catch (const std::bad_alloc&) {
  std::fputs("there is not enough memory to measure the bandwidth\n", stderr);
  return 1;
}
