add_library(reference STATIC reference_quantised.cpp)
target_compile_options(reference PRIVATE -O1)
target_link_libraries(reference PUBLIC dnnsweep::verify)

add_library(known_refusals STATIC known_refusals.cpp)
target_compile_options(known_refusals PRIVATE -O0)
target_link_libraries(known_refusals PUBLIC dnnsweep::graph GTest::gmock)
target_precompile_headers(known_refusals REUSE_FROM test_headers)

dnnsweep_test(ops SOURCES ops_test.cpp quantised_test.cpp subject.cpp
  LINKS known_refusals reference dnnsweep::lowering dnnsweep::workers
  NEEDS dnnsweep-backend-onednn python_workers)
# The GPU bundle rewrites this program's library path in place, so that must be long enough in any checkout.
set_target_properties(ops_test PROPERTIES BUILD_RPATH "$ORIGIN/../lib/dnnsweep")
