// The cuDNN backend's own host code, served on a simulated device. See docs/gpu-testing.md.
#include <dlfcn.h>
#include <fmt/format.h>
#include <malloc.h>

#include "backends/cudnn/backend.hpp"
#include "tests/backends/cudnn/mock/switches.hpp"

int main() {
  // cuDNN lists the engines that it compiles at run time only if it finds a driver library loaded or
  // loadable.
  if (dnnsweep::mock::switches().h100 && !dlopen(DNNSWEEP_STUB_DRIVER, RTLD_NOW)) {
    fmt::print(stderr, "mock: {}\n", dlerror());
    return 2;
  }
  // Every call makes large temporary arrays. Keeping their pages is much faster than mapping them anew.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  return dnnsweep::serve(*dnnsweep::cudnn::make_backend({.simulated = true}));
}
