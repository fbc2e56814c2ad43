// Profiles cases on a platform, in a pass of its own that no headline timing shares.
#pragma once

#include <map>

#include "suite/results/profile.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

class Profiler {
 public:
  /// The platform must outlive it.
  Profiler(const Platform& platform, const Method& method)
      : platform_(platform), method_(method), workers_(platform, method.timeout) {}

  /// After a warm-up, plain and profiled samples alternate in one worker, so that both meet the same
  /// disturbances. Those only ever add time, so the fastest sample of each kind counts. Throws CaseError.
  Profile profile(const Case& spec);

  /// They take seconds, and are measured once for each precision. Where the backend cannot, this warns.
  void add_ceilings(Profile& profile);

 private:
  const Platform& platform_;
  Method method_;
  WorkerPool workers_;
  std::map<Precision, Ceilings> ceilings_;
};

}  // namespace dnnsweep
