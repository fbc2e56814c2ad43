find_package(GTest REQUIRED)
include(GoogleTest)

dnnsweep_precompile(test_headers HEADERS <gtest/gtest.h> <gmock/gmock.h> OPTIONS -O0 LINKS GTest::gmock)

set(DNNSWEEP_DISCOVERY DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)

# dnnsweep_test(NAME [SLOW_IN_CI] [SOURCES ...] [LINKS ...] [NEEDS programs...]) makes the test program NAME_test, by
# default from its folder's *_test.cpp. Tests whose name or suite starts with Slow carry the label `slow` and
# run only in `scripts/test.sh --full`. With SLOW_IN_CI they also run in CI, which starts them first.
function(dnnsweep_test name)
  cmake_parse_arguments(arg "SLOW_IN_CI" "" "SOURCES;LINKS;NEEDS" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *_test.cpp)
  endif()
  add_executable(${name}_test ${arg_SOURCES})
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE test_support GTest::gmock_main ${arg_LINKS})
  target_precompile_headers(${name}_test REUSE_FROM test_headers)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  if(NOT TARGET dnnsweep-backend-onednn)  # the tests that need it are skipped
    list(REMOVE_ITEM arg_NEEDS dnnsweep-backend-onednn)
  endif()
  if(arg_NEEDS)
    add_dependencies(${name}_test ${arg_NEEDS})
  endif()
  set_property(GLOBAL APPEND PROPERTY DNNSWEEP_TESTS ${name})
  set(slow_names "Slow*:*.Slow*")
  set(slow LABELS slow)
  if(arg_SLOW_IN_CI)
    set(slow LABELS slow-ci COST 1000)
  endif()
  set(discovery ${DNNSWEEP_DISCOVERY} TEST_PREFIX "${name}:")
  # These tests check only numerical results. Beside another test, spinning OpenMP threads make them three times slower.
  set(numerical "*Agree*:*Tiling*:Torch.CompilesA*:Torch.RunsTheSameModels*")
  set(alone "*.ReducesAtTheRateOfAShapedLink")  # its two ranks need both cores to fill the link
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER "${numerical}-${slow_names}"
    PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 600)
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER "-${slow_names}:${numerical}:${alone}"
    PROPERTIES TIMEOUT 600)
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER "${alone}" PROPERTIES RUN_SERIAL TRUE TIMEOUT 600)
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER "${slow_names}" PROPERTIES ${slow} TIMEOUT 3600)
endfunction()

# A library for the tests that finds the programs in `build_dir`.
function(dnnsweep_test_support target build_dir)
  set(source "${PROJECT_SOURCE_DIR}/tests/support/command.cpp")
  add_library(${target} STATIC "${source}")
  target_link_libraries(${target} PUBLIC dnnsweep_common)
  set_source_files_properties("${source}" PROPERTIES COMPILE_DEFINITIONS
    "DNNSWEEP_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";DNNSWEEP_BUILD_DIR=\"${build_dir}\"")
endfunction()

dnnsweep_test_support(test_support "${PROJECT_BINARY_DIR}")

# The folders mirror the source tree's.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CMakeLists.txt)
list(REMOVE_ITEM lists CMakeLists.txt instrumented/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(instrumented EXCLUDE_FROM_ALL)
