// One oneDNN primitive for each layer and direction.
#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {
namespace {

/// In any precision, gradients and an LSTM's cell state are fp32.
struct Layouts {
  Layout sequence, state, weights, bias;
  Layout wide_sequence, wide_state, weight_gradient;
};

struct Passes {
  dnnl::primitive_desc forward;
  dnnl::primitive_desc backward = {};  // in training
};

Passes describe(const CpuLowering& cpu, Cell cell, const Layouts& layouts) {
  constexpr auto onward = dnnl::rnn_direction::unidirectional_left2right;
  constexpr auto back = dnnl::prop_kind::backward;
  const auto& [x, h, w, b, dx, dh, dw] = layouts;
  const Layout no;  // the final state
  const bool training = cpu.settings().training();
  if (cell == Cell::rnn) {
    constexpr auto tanh = dnnl::algorithm::eltwise_tanh;
    const dnnl::vanilla_rnn_forward::primitive_desc forward(engine(), cpu.forward(), tanh, onward, x, h, w, w,
                                                            b, x, no, attributes());
    if (!training) return {forward};
    return {forward,
            dnnl::vanilla_rnn_backward::primitive_desc(engine(), back, tanh, onward, x, h, w, w, b, x, no, dx,
                                                       dh, dw, dw, b, dx, no, forward, attributes())};
  }
  if (cell == Cell::gru) {
    const dnnl::lbr_gru_forward::primitive_desc forward(engine(), cpu.forward(), onward, x, h, w, w, b, x, no,
                                                        attributes());
    if (!training) return {forward};
    return {forward, dnnl::lbr_gru_backward::primitive_desc(engine(), back, onward, x, h, w, w, b, x, no, dx,
                                                            dh, dw, dw, b, dx, no, forward, attributes())};
  }
  const dnnl::lstm_forward::primitive_desc forward(engine(), cpu.forward(), onward, x, h, dh, w, w, b, x, no,
                                                   no, attributes());
  if (!training) return {forward};
  return {forward,
          dnnl::lstm_backward::primitive_desc(engine(), back, onward, x, h, dh, w, w, b, x, no, no, dx, dh,
                                              dh, dw, dw, b, dx, no, no, forward, attributes())};
}

/// The backward primitive adds to its weight gradients.
Buffer zeros(CpuLowering& cpu, const Layout& layout) {
  const Buffer buffer = cpu.allocate(layout);
  cpu.emit("dnnsweep:zero", {buffer}, CpuLowering::filling(buffer, 0));
  return buffer;
}

/// oneDNN has one bias, the sum of our two. A GRU's is in the order z, r, n, and has the state's n apart as a
/// fourth.
struct Biases {
  Cell cell;
  std::int64_t width;

  std::int64_t count() const { return (cell == Cell::gru ? 4 : gate_count(cell)) * width; }

  /// Calls visit(offset in ours, offset in oneDNN's) for each gate of the input's or the state's bias.
  template <class Visit>
  void for_gates(bool of_state, const Visit& visit) const {
    const std::array gru_places{1, 0, of_state ? 3 : 2};
    for (int gate = 0; gate < gate_count(cell); ++gate) {
      visit(gate * width, (cell == Cell::gru ? gru_places.at(gate) : gate) * width);
    }
  }

  Buffer emit_join(CpuLowering& cpu, const std::array<TensorId, 2>& ids) const {
    const std::array ours{cpu.parameters().in_fp32(ids[0]), cpu.parameters().in_fp32(ids[1])};
    const Buffer joined = cpu.allocate_floats(count());
    const auto join = [*this, ours, joined] {
      std::fill_n(joined.data<float>(), count(), 0);
      for (const bool of_state : {false, true}) {
        for_gates(of_state, [&](std::int64_t from, std::int64_t to) {
          accumulate(ours.at(of_state).data<float>() + from, width, joined.data<float>() + to);
        });
      }
    };
    if (cpu.settings().training()) {
      cpu.emit("dnnsweep:join_biases", {ours[0], ours[1], joined}, join);
    } else {
      cpu.emit_in(Phase::setup, "dnnsweep:join_biases", {ours[0], ours[1], joined}, join);
    }
    return joined;
  }

  void emit_split(CpuLowering& cpu, const std::array<TensorId, 2>& ids, Buffer joined) const {
    for (const bool of_state : {false, true}) {
      const Buffer ours = cpu.allocate_floats(gate_count(cell) * width);
      cpu.emit("dnnsweep:split_biases", {joined, ours}, [*this, of_state, ours, joined] {
        for_gates(of_state, [&](std::int64_t to, std::int64_t from) {
          std::copy_n(joined.data<float>() + from, width, ours.data<float>() + to);
        });
      });
      cpu.parameters().add_gradient(ids.at(of_state), ours);
    }
  }
};

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Recurrent& op, TensorId out) {
  const std::int64_t width = cpu.shape(out)[2];
  const bool lstm = op.cell == Cell::lstm;
  const Biases biases{op.cell, width};
  const Shape matrices{1, 1, width, gate_count(op.cell), width};
  const Layouts layouts{.sequence = cpu.layout(out),
                        .state = row_major({1, 1, cpu.shape(out)[1], width}, cpu.type()),

                        .weights = {matrices, cpu.type(), Tag::any},
                        .bias = row_major({1, 1, biases.count() / width, width}),
                        .wide_sequence = row_major(cpu.shape(out)),
                        .wide_state = row_major({1, 1, cpu.shape(out)[1], width}),
                        .weight_gradient = {matrices, Type::f32, Tag::ldigo}};
  const ParameterLayout parameter_layout{
      {matrices, Type::f32, Tag::ldgoi}, layouts.weight_gradient, op.cell == Cell::gru ? width * width : 0};
  const Passes passes = describe(cpu, op.cell, layouts);
  const dnnl::primitive_desc& forward = passes.forward;

  // A state that is left out is taken as zero too, but oneDNN 3.13 then gets the state weights' gradient
  // wrong.
  const Buffer zero_state = cpu.allocate(layouts.wide_state);
  cpu.emit_in(Phase::setup, "dnnsweep:fill", {zero_state}, CpuLowering::filling(zero_state, 0));

  // The arguments that a layer's forward and backward passes share, except for the weights.
  std::vector<std::vector<Argument>> layers;
  const auto with_weights = [=, &cpu](const dnnl::primitive_desc& pass, std::size_t layer,
                                      std::vector<Argument> arguments) {
    for (const auto& [role, id] : {std::pair(DNNL_ARG_WEIGHTS_LAYER, op.input_weights[layer]),
                                   std::pair(DNNL_ARG_WEIGHTS_ITER, op.state_weights[layer])}) {
      cpu.parameters().declare(id, parameter_layout);
      arguments.push_back({role, cpu.parameters().as(id, pass.query_md(dnnl::query::exec_arg_md, role))});
    }
    return arguments;
  };
  Buffer input = cpu.value(op.input);
  for (std::size_t layer = 0; layer < op.input_weights.size(); ++layer) {
    const Buffer output = layer + 1 == op.input_weights.size() ? cpu.value(out) : cpu.allocate_like(out);
    layers.push_back(
        {{DNNL_ARG_SRC_LAYER, input},
         {DNNL_ARG_SRC_ITER, zero_state},
         {DNNL_ARG_SRC_ITER_C, lstm ? zero_state : Buffer()},
         {DNNL_ARG_DST_LAYER, output},
         {DNNL_ARG_BIAS, biases.emit_join(cpu, {op.input_biases[layer], op.state_biases[layer]})},
         {DNNL_ARG_WORKSPACE,
          cpu.settings().training() ? cpu.allocate(forward.workspace_desc()) : Buffer()}});
    cpu.emit_primitive(forward, with_weights(forward, layer, layers.back()));
    input = output;
  }

  return [=, &cpu] {
    const dnnl::primitive_desc& backward = passes.backward;
    Buffer gradient = cpu.reordered(cpu.gradient(out), layouts.sequence, layouts.wide_sequence);
    for (std::size_t layer = layers.size(); layer-- > 0;) {
      const Buffer of_input = cpu.allocate(layouts.wide_sequence);
      const Buffer of_input_weights = zeros(cpu, layouts.weight_gradient);
      const Buffer of_state_weights = zeros(cpu, layouts.weight_gradient);
      const Buffer of_bias = zeros(cpu, layouts.bias);
      auto arguments = with_weights(backward, layer, layers[layer]);
      arguments.insert(arguments.end(),
                       {{DNNL_ARG_DIFF_DST_LAYER, gradient},
                        {DNNL_ARG_DIFF_SRC_LAYER, of_input},
                        {DNNL_ARG_DIFF_SRC_ITER, cpu.allocate(layouts.wide_state)},
                        {DNNL_ARG_DIFF_SRC_ITER_C, lstm ? cpu.allocate(layouts.wide_state) : Buffer()},
                        {DNNL_ARG_DIFF_WEIGHTS_LAYER, of_input_weights},
                        {DNNL_ARG_DIFF_WEIGHTS_ITER, of_state_weights},
                        {DNNL_ARG_DIFF_BIAS, of_bias}});
      cpu.emit_primitive(backward, arguments);
      cpu.parameters().add_gradient(op.input_weights[layer], of_input_weights);
      cpu.parameters().add_gradient(op.state_weights[layer], of_state_weights);
      biases.emit_split(cpu, {op.input_biases[layer], op.state_biases[layer]}, of_bias);
      gradient = of_input;
    }
    cpu.add_gradient(op.input, cpu.reordered(gradient, layouts.wide_sequence, layouts.sequence));
  };
}

}  // namespace dnnsweep::onednn
