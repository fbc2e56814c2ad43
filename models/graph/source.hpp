// A model that a framework builds from a user's file, in place of a graph's tensors and nodes.
#pragma once

#include <cstdint>
#include <string>

namespace dnnsweep {

struct ModelSource {
  std::string model;          // `hf` or `module`: the feature that a worker must list
  std::string path;           // for messages, and for the files that a module imports
  std::string text;           // of the file when the config was read, so that all rounds run the same
  std::string function = {};  // of a module
  std::string args = "{}";    // that function's keyword arguments, as a JSON object
  std::int64_t batch = 0;
  std::int64_t layers = 0;  // each is 0 where the case does not give it
  std::int64_t length = 0;
  std::int64_t image = 0;
};

}  // namespace dnnsweep
