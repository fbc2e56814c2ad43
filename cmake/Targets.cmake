# How every target is compiled, and the functions that declare libraries and programs.

option(DNNSWEEP_WERROR "Treat compiler warnings as errors" OFF)
option(DNNSWEEP_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "")  # each kind of target sets its own optimisation
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(fmt REQUIRED)
find_package(nlohmann_json 3.12 REQUIRED)

set(cxx "$<COMPILE_LANGUAGE:CXX>")
add_compile_options("$<${cxx}:-Wall;-Wextra;-Wpedantic;-Werror=switch;-pthread>")
add_link_options(-pthread)
if(DNNSWEEP_WERROR)
  add_compile_options("$<${cxx}:-Werror>")
endif()
set(DNNSWEEP_SANITIZER_OPTIONS -fsanitize=address,undefined -fno-sanitize-recover=all)
if(DNNSWEEP_SANITIZE)
  add_compile_options("$<${cxx}:${DNNSWEEP_SANITIZER_OPTIONS}>")
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(dnnsweep_common INTERFACE)
target_include_directories(dnnsweep_common INTERFACE "${PROJECT_SOURCE_DIR}")
target_link_libraries(dnnsweep_common INTERFACE fmt::fmt nlohmann_json::nlohmann_json)
# libstdc++'s <chrono> instantiates std::format in every source, which adds 0.7 s to each. This include guard leaves out
# its stream and format support. Times are formatted with fmt.
target_compile_definitions(dnnsweep_common INTERFACE "$<${cxx}:_GLIBCXX_CHRONO_IO_H>")

# Code outside the timed step is built for a quick compile. Kernels raise this for their own files.
set(DNNSWEEP_OPTIMISATION "$<${cxx}:$<IF:$<OR:$<CONFIG:Debug>,$<BOOL:${DNNSWEEP_SANITIZE}>>,-O0,-O1>>")

# A target that only holds libraries' precompiled headers, for others to reuse. Templates that a header instantiates are
# compiled again for every source, which is why nlohmann/json.hpp, with few users, is not among them.
function(dnnsweep_precompile target)
  cmake_parse_arguments(arg "" "" "HEADERS;OPTIONS;LINKS" ${ARGN})
  file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp" CONTENT "")
  add_library(${target} OBJECT "${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp")
  target_compile_options(${target} PRIVATE ${arg_OPTIONS})
  target_link_libraries(${target} PRIVATE dnnsweep_common ${arg_LINKS})
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <charconv> <chrono> <cmath> <cstring> <filesystem> <fstream> <functional> <iomanip> <map>
    <memory> <numeric> <optional> <ranges> <set> <span> <sstream> <string> <unordered_map> <utility> <variant> <vector>
    <fmt/format.h> <fmt/ranges.h>
    ${arg_HEADERS})
endfunction()

dnnsweep_precompile(dnnsweep_headers OPTIONS ${DNNSWEEP_OPTIMISATION})

# dnnsweep_library(NAME [SOURCES ...] [LINKS ...] [PRIVATE_LINKS ...] [HEADERS_FROM target]) makes dnnsweep::NAME.
# Without SOURCES, it takes all those of its folder.
function(dnnsweep_library name)
  cmake_parse_arguments(arg "" "HEADERS_FROM" "SOURCES;LINKS;PRIVATE_LINKS" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  if(NOT arg_HEADERS_FROM)
    set(arg_HEADERS_FROM dnnsweep_headers)
  endif()
  add_library(dnnsweep_${name} STATIC ${arg_SOURCES})
  add_library(dnnsweep::${name} ALIAS dnnsweep_${name})
  target_compile_options(dnnsweep_${name} PRIVATE ${DNNSWEEP_OPTIMISATION})
  target_link_libraries(dnnsweep_${name} PUBLIC dnnsweep_common ${arg_LINKS} PRIVATE ${arg_PRIVATE_LINKS})
  target_precompile_headers(dnnsweep_${name} REUSE_FROM ${arg_HEADERS_FROM})
endfunction()

# dnnsweep_program(NAME SOURCES ... LINKS ...) makes an installed program in bin/.
function(dnnsweep_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_compile_options(${name} PRIVATE ${DNNSWEEP_OPTIMISATION})
  target_link_libraries(${name} PRIVATE dnnsweep_common ${arg_LINKS})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
    BUILD_RPATH "$ORIGIN/../lib/dnnsweep")  # installing rewrites the search path in place, and needs room for this
  set_property(GLOBAL APPEND PROPERTY DNNSWEEP_PROGRAMS ${name})
endfunction()
