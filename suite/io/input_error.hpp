#pragma once

#include <stdexcept>

namespace dnnsweep {

/// Bad usage or input, which ends the program with status 2. The message names the place and the cause, as
/// "file:line: cause" where there is a file.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace dnnsweep
