// The entry points of cuDNN's graph API.
#include "tests/backends/cudnn/mock/descriptor.hpp"

#include <algorithm>

#include "tests/backends/cudnn/mock/engines.hpp"
#include "tests/backends/cudnn/mock/interpreter.hpp"

namespace dnnsweep::mock {

RealDescriptor make_real_descriptor(cudnnBackendDescriptorType_t kind) {
  cudnnBackendDescriptor_t real_descriptor = nullptr;
  accepted(REAL(cudnnBackendCreateDescriptor)(kind, &real_descriptor));
  return {real_descriptor, REAL(cudnnBackendDestroyDescriptor)};
}

const Attribute& Descriptor::operator[](Name name) const {
  require(has(name), "attribute {} was not set", static_cast<int>(name));
  return attributes.at(name);
}

float Descriptor::real(Name name, float otherwise) const {
  if (!has(name)) return otherwise;
  return (*this)[name].type == CUDNN_TYPE_FLOAT ? value<float>(name)
                                                : static_cast<float>(value<double>(name));
}

}  // namespace dnnsweep::mock

using namespace dnnsweep::mock;

namespace {

Descriptor& behind(cudnnBackendDescriptor_t pointer) {
  require(pointer != nullptr, "a descriptor is null");
  return *static_cast<Descriptor*>(pointer);
}

bool needs_device(cudnnBackendDescriptorType_t kind) {
  return kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR || kind == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR ||
         kind == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR || kind == CUDNN_BACKEND_ENGINE_DESCRIPTOR ||
         kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
}

std::size_t value_bytes(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN || type == CUDNN_TYPE_CHAR) return 1;
  const bool wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_VOID_PTR ||
                    type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  return wide ? 8 : 4;
}

/// The arguments of cudnnBackendGetAttribute that say where the answer goes.
struct Answer {
  template <class T>
  void give(cudnnBackendAttributeType_t expected, const std::vector<T>& values) const {
    std::copy_n(values.begin(), fit(expected, std::ssize(values)), static_cast<T*>(out));
  }
  /// Into descriptors that the caller has created.
  void give(cudnnBackendDescriptorType_t kind, const Engines& engines) const {
    for (Index i = 0, end = fit(CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(engines)); i < end; ++i) {
      Descriptor& descriptor = behind(static_cast<cudnnBackendDescriptor_t*>(out)[i]);
      require(descriptor.kind == kind, "a descriptor to be filled is of the wrong kind");
      descriptor.engines = {engines[i]};
      descriptor.finalized = true;
    }
  }
  Index fit(cudnnBackendAttributeType_t expected, Index available) const {
    require(type == expected && (room == 0 || out), "the attribute has another type, or nowhere to go");
    if (count) *count = room == 0 ? available : std::min(room, available);
    return std::min(room, available);
  }

  cudnnBackendAttributeType_t type;
  Index room;
  Index* count;
  void* out;
};

}  // namespace

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind,
                                           cudnnBackendDescriptor_t* made) {
  return cudnn_call([&] {
    *made = new Descriptor{.kind = kind,
                           .real_descriptor = needs_device(kind) ? nullptr : make_real_descriptor(kind)};
  });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  delete static_cast<Descriptor*>(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t pointer, Name name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  return cudnn_call([&] {
    Descriptor& descriptor = behind(pointer);
    require(!descriptor.finalized && values && count > 0,
            "the descriptor is finalized, or the value is empty");
    const char* bytes = static_cast<const char*>(values);
    Attribute attribute{type, {bytes, bytes + count * value_bytes(type)}};
    std::vector<void*> real_descriptors;
    for (Index i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; ++i) {
      const Descriptor& part = behind(static_cast<const cudnnBackendDescriptor_t*>(values)[i]);
      require(part.finalized, "a descriptor is used before it is finalized");
      attribute.parts.push_back(std::make_shared<Descriptor>(part));
      real_descriptors.push_back(part.real_descriptor.get());
    }
    const void* real_values =
        real_descriptors.empty() ? values : static_cast<const void*>(real_descriptors.data());
    if (descriptor.real_descriptor)
      accepted(
          REAL(cudnnBackendSetAttribute)(descriptor.real_descriptor.get(), name, type, count, real_values));
    descriptor.attributes[name] = std::move(attribute);
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t pointer) {
  return cudnn_call([&] {
    Descriptor& descriptor = behind(pointer);
    require(!descriptor.finalized, "the descriptor is finalized already");
    if (descriptor.real_descriptor) {
      accepted(REAL(cudnnBackendFinalize)(descriptor.real_descriptor.get()));
    } else if (descriptor.kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
      check_graph(descriptor);
    } else if (descriptor.kind == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) {
      descriptor.engines = list_engines(descriptor.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
                                        descriptor.value<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE));
    } else {
      require(descriptor.kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
              "the mock's engines come from a heuristic");
      stream_of(descriptor.value<cudnnHandle_t>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE));
      forbid_capture();
      descriptor.engines = descriptor.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).engines;
      descriptor.workspace_bytes = descriptor.engines.at(0)->plan();
    }
    descriptor.finalized = true;
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t pointer, Name name,
                                       cudnnBackendAttributeType_t type, int64_t room, int64_t* count,
                                       void* out) {
  return cudnn_call([&] {
    const Descriptor& descriptor = behind(pointer);
    const Answer answer{type, room, count, out};
    const auto asks = [&](cudnnBackendDescriptorType_t kind, Name wanted) {
      return descriptor.finalized && descriptor.kind == kind && name == wanted;
    };
    if (asks(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_RESULTS))
      answer.give(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, descriptor.engines);
    else if (asks(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE))
      answer.give(CUDNN_BACKEND_ENGINE_DESCRIPTOR, descriptor.engines);
    else if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_GLOBAL_INDEX))
      answer.give(CUDNN_TYPE_INT64, Sizes{descriptor.engines.at(0)->index});
    else if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE))
      answer.give(CUDNN_TYPE_NUMERICAL_NOTE, descriptor.engines.at(0)->numerics);
    else if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE))
      answer.give(CUDNN_TYPE_BEHAVIOR_NOTE, descriptor.engines.at(0)->behaviour);
    else if (asks(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE))
      answer.give(CUDNN_TYPE_INT64, Sizes{descriptor.workspace_bytes});
    else
      require(false, "attribute {} is not one of this descriptor, or it is not finalized",
              static_cast<int>(name));
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_pointer,
                                  cudnnBackendDescriptor_t pack_pointer) {
  return cudnn_call([&] {
    const Descriptor &plan = behind(plan_pointer), &pack = behind(pack_pointer);
    require(plan.finalized && plan.kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && pack.finalized &&
                pack.kind == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
            "it takes a finalized plan and a finalized variant pack");
    enqueue(stream_of(handle), bind_pack(plan, pack), plan.engines.at(0)->cost);
  });
}
