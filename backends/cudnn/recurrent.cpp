// Recurrent stacks, on cuDNN's RNN calls. The models' cells and gate orders are cuDNN's own.
#include <array>

#include "backends/cudnn/descriptors.hpp"
#include "backends/cudnn/elementwise.hpp"
#include "backends/cudnn/padding.hpp"

namespace dnnsweep::cudnn {
namespace {

Variants variants_of_stack(GpuLowering& gpu, Index width) {
  using enum Variant;
  Variants variants;
  if (aligned_size(gpu, width) > width && gpu.uses(padded_cells)) variants.insert(padded_cells);
  if (gpu.uses(packed_sequences)) variants.insert(packed_sequences);
  // The search adds these in the opposite order, so each replaces the one before it.
  for (const Variant algorithm : {persistent_dynamic, persistent_small, persistent_static}) {
    if (!gpu.uses(algorithm)) continue;
    variants.insert(algorithm);
    break;
  }
  return variants;
}

cudnnRNNAlgo_t algorithm_of(const Variants& variants) {
  if (variants.contains(Variant::persistent_static)) return CUDNN_RNN_ALGO_PERSIST_STATIC;
  if (variants.contains(Variant::persistent_small)) return CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H;
  if (variants.contains(Variant::persistent_dynamic)) return CUDNN_RNN_ALGO_PERSIST_DYNAMIC;
  return CUDNN_RNN_ALGO_STANDARD;
}

struct Network {
  /// `shape` is [length, batch, width], without padding.
  Network(const GpuLowering& gpu, const Recurrent& op, const Shape& shape, const Variants& variants)
      : dnn(gpu.device().dnn),
        mode(gpu.settings().training() ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE),
        width(variants.contains(Variant::padded_cells) ? aligned_size(gpu, shape[2]) : shape[2]) {
    const int length = shape[0], batch = shape[1], layers = std::ssize(op.input_weights);
    const bool packed = variants.contains(Variant::packed_sequences);
    const auto cell = std::array{CUDNN_RNN_TANH, CUDNN_LSTM, CUDNN_GRU}.at(static_cast<std::size_t>(op.cell));
    check(cudnnSetDropoutDescriptor(no_dropout, dnn, 0, nullptr, 0, 0));
    check(cudnnSetRNNDescriptor_v8(
        cells, algorithm_of(variants), cell, CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT,
        data_type(gpu.type()), CUDNN_DATA_FLOAT, gpu.arithmetic().math, width, width, width, layers,
        no_dropout, packed ? CUDNN_RNN_PADDED_IO_DISABLED : CUDNN_RNN_PADDED_IO_ENABLED));
    if (variants.contains(Variant::persistent_dynamic)) check(cudnnBuildRNNDynamic(dnn, cells, batch));
    const auto layout =
        packed ? CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED : CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED;
    const std::vector<int> lengths(batch, length);
    check(cudnnSetRNNDataDescriptor(sequences, data_type(gpu.type()), layout, length, batch, width,
                                    lengths.data(), nullptr));
    state = tensor_descriptor(Layout::row_major({layers, batch, width}), gpu.type());
    if (op.cell == Cell::lstm) memory = state;
    check(cudnnGetRNNWeightSpaceSize(dnn, cells, &weight_bytes));
    check(cudnnGetRNNTempSpaceSizes(dnn, cells, mode, sequences, &workspace_bytes, &reserve_bytes));
  }

  cudnnHandle_t dnn;
  cudnnForwardMode_t mode;
  int width;  // with padding
  Owned<cudnnDropoutDescriptor_t> no_dropout{cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor};
  Owned<cudnnRNNDescriptor_t> cells{cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor};
  Owned<cudnnRNNDataDescriptor_t> sequences{cudnnCreateRNNDataDescriptor,
                                            cudnnDestroyRNNDataDescriptor};  // x and y
  Owned<cudnnTensorDescriptor_t> state, memory;
  std::size_t weight_bytes = 0, workspace_bytes = 0, reserve_bytes = 0;
};

/// cuDNN wants all parameters in one space, and says where each gate's matrix and bias lie in it. A padded
/// unit has zero weights, so its state is zero in every cell, and so are the gradients of those weights.
Block& place_parameters(GpuLowering& gpu, const Recurrent& op, const Network& network, Index width) {
  const auto bytes = static_cast<Index>(network.weight_bytes);
  const DeviceMemory space = allocate_on(gpu.device(), bytes);
  void* start = space;
  const auto place_of = [&](void* address) {
    return (static_cast<std::byte*>(address) - static_cast<std::byte*>(start)) / bytes_of(gpu.type());
  };
  const Owned<cudnnTensorDescriptor_t> matrix_layout(cudnnCreateTensorDescriptor,
                                                     cudnnDestroyTensorDescriptor);
  const Owned<cudnnTensorDescriptor_t> bias_layout(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  const int gates = gate_count(op.cell);
  std::vector<Block::Entry> entries;
  for (int layer = 0; layer < std::ssize(op.input_weights); ++layer) {
    for (int id = 0; id < 2 * gates; ++id) {
      void *matrix = nullptr, *bias = nullptr;
      check(cudnnGetRNNWeightParams(network.dnn, network.cells, layer, network.weight_bytes, space, id,
                                    matrix_layout, &matrix, bias_layout, &bias));
      const bool of_input = id < gates;
      const Index first_row = id % gates * width;
      entries.push_back({(of_input ? op.input_weights : op.state_weights)[layer], first_row * width,
                         place_of(matrix), width * width, width, network.width});
      entries.push_back(
          {(of_input ? op.input_biases : op.state_biases)[layer], first_row, place_of(bias), width});
    }
  }
  return gpu.parameters().add_block(bytes / bytes_of(gpu.type()), std::move(entries));
}

/// The buffers of the forward pass that the backward pass reads, with padding.
struct Operands {
  Buffer x, y, w, reserve;
};

// In the calls below, the null arguments are the lengths, which the descriptor has, and the initial and final
// states.
Operands emit_forward(GpuLowering& gpu, const Network& n, Block& block, TensorId input, TensorId output) {
  const Grid grid = gpu.grid(output);
  Operands at{emit_padding(gpu, gpu.value(input), grid, n.width), {}, gpu.parameters().weights(block), {}};
  if (n.reserve_bytes > 0) at.reserve = gpu.program().allocate(static_cast<Index>(n.reserve_bytes));
  const Buffer workspace = gpu.allocate_workspace(static_cast<Index>(n.workspace_bytes));
  emit_cropping(gpu, {{gpu.value(output), gpu.type()}}, grid, n.width, [&](Destination y) {
    at.y = y.array.buffer;
    gpu.emit("recurrent", {at.x, at.y, at.w, workspace, at.reserve}, [=] {
      check(cudnnRNNForward(n.dnn, n.cells, n.mode, nullptr, n.sequences, at.x.data(), n.sequences,
                            at.y.data(), n.state, nullptr, nullptr, n.memory, nullptr, nullptr,
                            n.weight_bytes, at.w.data(), n.workspace_bytes, workspace.data(), n.reserve_bytes,
                            at.reserve.data()));
    });
  });
  return at;
}

/// The data pass comes first, as it leaves in the reserve and the workspace what the weight pass reads.
void emit_backward(GpuLowering& gpu, const Network& n, Block& block, const Operands& at, TensorId input,
                   TensorId output) {
  const Grid grid = gpu.grid(output);
  const Buffer dy = emit_padding(gpu, gpu.gradient(output), grid, n.width),
               gradient = gpu.allocate_like(input);
  const Buffer workspace = gpu.allocate_workspace(static_cast<Index>(n.workspace_bytes));
  emit_cropping(gpu, {{gradient, gpu.type()}}, grid, n.width, [&](Destination result) {
    const Buffer dx = result.array.buffer;
    gpu.emit("recurrent_backward_data", {at.y, dy, dx, at.w, workspace, at.reserve}, [=] {
      check(cudnnRNNBackwardData_v8(n.dnn, n.cells, nullptr, n.sequences, at.y.data(), dy.data(), n.sequences,
                                    dx.data(), n.state, nullptr, nullptr, nullptr, n.memory, nullptr, nullptr,
                                    nullptr, n.weight_bytes, at.w.data(), n.workspace_bytes, workspace.data(),
                                    n.reserve_bytes, at.reserve.data()));
    });
  });
  const Buffer dw = gpu.parameters().gradient(block, gpu.type()).array.buffer;
  gpu.emit_zeroing(gpu.phase(), dw);  // cuDNN can only add to it
  gpu.emit("recurrent_backward_weights", {at.x, at.y, dw, workspace, at.reserve}, [=] {
    check(cudnnRNNBackwardWeights_v8(n.dnn, n.cells, CUDNN_WGRAD_MODE_ADD, nullptr, n.sequences, at.x.data(),
                                     n.state, nullptr, n.sequences, at.y.data(), n.weight_bytes, dw.data(),
                                     n.workspace_bytes, workspace.data(), n.reserve_bytes,
                                     at.reserve.data()));
  });
  pass_gradient(gpu, input, gradient);
}

}  // namespace

template <>
Backward lower(GpuLowering& gpu, const Recurrent& op, TensorId output) {
  const Shape& shape = gpu.graph()[output].shape;
  const Variants variants = variants_of_stack(gpu, shape[2]);
  const Network network(gpu, op, shape, variants);
  Block& block = place_parameters(gpu, op, network, shape[2]);
  Operands operands;
  gpu.emit_as(variants, [&] { operands = emit_forward(gpu, network, block, op.input, output); });
  return [=, &gpu, &block] {
    gpu.emit_as(variants, [&] { emit_backward(gpu, network, block, operands, op.input, output); });
  };
}

}  // namespace dnnsweep::cudnn
