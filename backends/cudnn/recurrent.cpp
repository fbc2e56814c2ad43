// Recurrent stacks, on cuDNN's RNN calls. The models' cells and gate orders are cuDNN's own.
#include <array>

#include "backends/cudnn/descriptors.hpp"
#include "backends/cudnn/elementwise.hpp"

namespace dnnsweep::cudnn {
namespace {

struct Network {
  /// `shape` is [length, batch, width].
  Network(const GpuLowering& gpu, const Recurrent& op, const Shape& shape)
      : dnn(gpu.device().dnn),
        mode(gpu.settings().training() ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE) {
    const int length = shape[0], batch = shape[1], width = shape[2], layers = std::ssize(op.input_weights);
    const auto cell = std::array{CUDNN_RNN_TANH, CUDNN_LSTM, CUDNN_GRU}.at(static_cast<std::size_t>(op.cell));
    check(cudnnSetDropoutDescriptor(no_dropout, dnn, 0, nullptr, 0, 0));
    check(cudnnSetRNNDescriptor_v8(cells, CUDNN_RNN_ALGO_STANDARD, cell, CUDNN_RNN_DOUBLE_BIAS,
                                   CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, data_type(gpu.type()),
                                   CUDNN_DATA_FLOAT, gpu.arithmetic().math, width, width, width, layers,
                                   no_dropout, CUDNN_RNN_PADDED_IO_ENABLED));
    const std::vector<int> lengths(batch, length);
    check(cudnnSetRNNDataDescriptor(sequences, data_type(gpu.type()),
                                    CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, length, batch, width,
                                    lengths.data(), nullptr));
    state = tensor_descriptor(Layout::row_major({layers, batch, width}), gpu.type());
    if (op.cell == Cell::lstm) memory = state;
    check(cudnnGetRNNWeightSpaceSize(dnn, cells, &weight_bytes));
    check(cudnnGetRNNTempSpaceSizes(dnn, cells, mode, sequences, &workspace_bytes, &reserve_bytes));
  }

  cudnnHandle_t dnn;
  cudnnForwardMode_t mode;
  Owned<cudnnDropoutDescriptor_t> no_dropout{cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor};
  Owned<cudnnRNNDescriptor_t> cells{cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor};
  Owned<cudnnRNNDataDescriptor_t> sequences{cudnnCreateRNNDataDescriptor,
                                            cudnnDestroyRNNDataDescriptor};  // x and y
  Owned<cudnnTensorDescriptor_t> state, memory;
  std::size_t weight_bytes = 0, workspace_bytes = 0, reserve_bytes = 0;
};

/// cuDNN wants all parameters in one space, and says where each gate's matrix and bias lie in it.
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
                         place_of(matrix), width * width});
      entries.push_back(
          {(of_input ? op.input_biases : op.state_biases)[layer], first_row, place_of(bias), width});
    }
  }
  return gpu.parameters().add_block(bytes / bytes_of(gpu.type()), std::move(entries));
}

}  // namespace

// The null arguments are the lengths, which the descriptor has, and the initial and final states.
template <>
Backward lower(GpuLowering& gpu, const Recurrent& op, TensorId output) {
  const Shape& shape = gpu.graph()[output].shape;
  const Network n(gpu, op, shape);
  Block& block = place_parameters(gpu, op, n, shape[2]);
  const auto new_workspace = [&gpu, n] {
    return gpu.allocate_workspace(static_cast<Index>(n.workspace_bytes));
  };
  const Buffer x = gpu.value(op.input), y = gpu.value(output), w = gpu.parameters().weights(block);
  const Buffer reserve =
      n.reserve_bytes > 0 ? gpu.program().allocate(static_cast<Index>(n.reserve_bytes)) : Buffer();
  const Buffer scratch = new_workspace();
  gpu.emit("recurrent", {x, y, w, scratch, reserve}, [=] {
    check(cudnnRNNForward(n.dnn, n.cells, n.mode, nullptr, n.sequences, x.data(), n.sequences, y.data(),
                          n.state, nullptr, nullptr, n.memory, nullptr, nullptr, n.weight_bytes, w.data(),
                          n.workspace_bytes, scratch.data(), n.reserve_bytes, reserve.data()));
  });

  return [=, &gpu, &block] {
    // The data pass comes first, as it leaves in the reserve and the workspace what the weight pass reads.
    const Buffer dy = gpu.gradient(output), dx = gpu.allocate_like(op.input), workspace = new_workspace();
    gpu.emit("recurrent_backward_data", {y, dy, dx, w, workspace, reserve}, [=] {
      check(cudnnRNNBackwardData_v8(n.dnn, n.cells, nullptr, n.sequences, y.data(), dy.data(), n.sequences,
                                    dx.data(), n.state, nullptr, nullptr, nullptr, n.memory, nullptr, nullptr,
                                    nullptr, n.weight_bytes, w.data(), n.workspace_bytes, workspace.data(),
                                    n.reserve_bytes, reserve.data()));
    });
    const Buffer dw = gpu.parameters().gradient(block, gpu.type()).array.buffer;
    gpu.emit_zeroing(gpu.phase(), dw);  // cuDNN can only add to it
    gpu.emit("recurrent_backward_weights", {x, y, dw, workspace, reserve}, [=] {
      check(cudnnRNNBackwardWeights_v8(n.dnn, n.cells, CUDNN_WGRAD_MODE_ADD, nullptr, n.sequences, x.data(),
                                       n.state, nullptr, n.sequences, y.data(), n.weight_bytes, dw.data(),
                                       n.workspace_bytes, workspace.data(), n.reserve_bytes, reserve.data()));
    });
    pass_gradient(gpu, op.input, dx);
  };
}

}  // namespace dnnsweep::cudnn
