// Profiles cases on a platform, separately from the runs that give a row's times.
#pragma once

#include "suite/measure/ceilings.hpp"
#include "suite/results/profile.hpp"

namespace dnnsweep {

class Profiler {
 public:
  /// The platform must outlive it. `warn` is told of ceilings that failed.
  Profiler(const Platform& platform, const Method& method, Warn warn = {})
      : method_(method), warn_(std::move(warn)), workers_(platform, method.timeout) {}

  /// After the same fingerprint and warm-up as in a round, plain and profiled samples alternate in one
  /// worker, so that both get the same interference. That only ever adds time, so the fastest sample of each
  /// kind counts. Throws CaseError.
  Profile profile(const Case& spec);

  /// Measures the ceilings of the profile's precision, unless they are known already.
  void add_ceilings(Profile& profile);

 private:
  Method method_;
  Warn warn_;
  WorkerPool workers_;
  CeilingsCache ceilings_;
};

}  // namespace dnnsweep
