// A descriptor of cuDNN's graph API: a record of what was set, with a copy in the real library that validates
// it.
#pragma once

#include <cstring>
#include <map>
#include <memory>

#include "tests/backends/cudnn/mock/handle.hpp"

namespace dnnsweep::mock {

using Name = cudnnBackendAttributeName_t;

/// A descriptor of the real library.
using RealDescriptor = std::shared_ptr<void>;
RealDescriptor make_real_descriptor(cudnnBackendDescriptorType_t kind);

struct Engine;
struct Descriptor;

struct Attribute {
  cudnnBackendAttributeType_t type{};
  std::vector<char> bytes = {};
  std::vector<std::shared_ptr<const Descriptor>> parts = {};  // copies, where the values are descriptors
};

struct Descriptor {
  bool has(Name name) const { return attributes.contains(name); }
  const Attribute& operator[](Name name) const;
  const Descriptor& part(Name name) const { return *(*this)[name].parts.at(0); }

  template <class T>
  std::vector<T> list(Name name) const {
    const std::vector<char>& bytes = (*this)[name].bytes;
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(static_cast<void*>(values.data()), bytes.data(), values.size() * sizeof(T));
    return values;
  }
  template <class T>
  T value(Name name) const {
    return list<T>(name).at(0);
  }
  /// One that may be set as a float or as a double.
  float real(Name name, float otherwise) const;
  bool flag(Name name) const { return has(name) && value<char>(name) != 0; }

  cudnnBackendDescriptorType_t kind{};
  std::map<Name, Attribute> attributes = {};
  bool finalized = false;
  RealDescriptor real_descriptor = {};  // of what needs no device
  std::vector<std::shared_ptr<const Engine>> engines =
      {};                     // a heuristic's; else the one that this stands for
  Index workspace_bytes = 0;  // of a plan
};

}  // namespace dnnsweep::mock
