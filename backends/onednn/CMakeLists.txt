find_package(dnnl 3.6 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# Our own loops are in the timed step. None of these options changes a result by more than its rounding.
if(NOT DNNSWEEP_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(DNNSWEEP_OPTIMISATION -O2 -ffp-contract=fast -fno-math-errno -fno-trapping-math -mprefer-vector-width=512)
endif()
dnnsweep_precompile(onednn_headers HEADERS <dnnl.hpp> OPTIONS ${DNNSWEEP_OPTIMISATION} LINKS DNNL::dnnl OpenMP::OpenMP_CXX)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
dnnsweep_program(dnnsweep-backend-onednn SOURCES ${sources}
  LINKS dnnsweep::bandwidth dnnsweep::lowering dnnsweep::worker DNNL::dnnl OpenMP::OpenMP_CXX rt)
target_precompile_headers(dnnsweep-backend-onednn REUSE_FROM onednn_headers)
