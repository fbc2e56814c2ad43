find_package(GTest REQUIRED)
include(GoogleTest)

dnnsweep_precompile(test_headers HEADERS <gtest/gtest.h> <gmock/gmock.h> OPTIONS -O0 LINKS GTest::gmock)

# dnnsweep_test(NAME [SOURCES ...] [LINKS ...] [NEEDS programs...]) makes the test program NAME_test, by default from
# its folder's *_test.cpp. Tests named Slow*, or in a suite named so, carry the label `slow` and run only in
# `scripts/test.sh --full`.
function(dnnsweep_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINKS;NEEDS" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *_test.cpp)
  endif()
  add_executable(${name}_test ${arg_SOURCES})
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE test_support GTest::gmock_main ${arg_LINKS})
  target_precompile_headers(${name}_test REUSE_FROM test_headers)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  if(arg_NEEDS)
    add_dependencies(${name}_test ${arg_NEEDS})
  endif()
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX "${name}:" NO_PRETTY_VALUES)
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER "-*Slow*" PROPERTIES TIMEOUT 600)
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER "*Slow*" PROPERTIES LABELS slow TIMEOUT 3600)
endfunction()

add_library(test_support STATIC support/command.cpp)
target_link_libraries(test_support PUBLIC dnnsweep_common)
set_source_files_properties(support/command.cpp PROPERTIES COMPILE_DEFINITIONS
  "DNNSWEEP_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";DNNSWEEP_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")

# The folders mirror the source tree's.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CMakeLists.txt)
list(REMOVE_ITEM lists CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
