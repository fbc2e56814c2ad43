# The toolchain and libraries. scripts/setup.sh installs them under build/env.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=14
  - sysroot_linux-64=2.28
  - cmake>=3.28
  - ninja
  - onednn=3.13.*=omp*
  - _openmp_mutex=*=*_llvm  # LLVM's OpenMP runtime in place of GCC's, which restarts threads within a step
  - benchmark>=1.9
  - yaml-cpp=0.8
  - cli11=2.7
  - nlohmann_json>=3.12
  - fmt>=11
  - libhwloc>=2.9
  - eigen
  - libboost-headers>=1.88
  - inja
  - gtest
  - mpich>=5  # for cases with several ranks
