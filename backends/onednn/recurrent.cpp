// One oneDNN primitive for each layer and direction, on the whole batch or on each thread's part of it.
#include "backends/onednn/batch_parts.hpp"
#include "backends/onednn/placement.hpp"
#include "backends/onednn/recurrent_split.hpp"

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

Passes describe(Cell cell, const Layouts& layouts, bool training) {
  constexpr auto onward = dnnl::rnn_direction::unidirectional_left2right;
  constexpr auto back = dnnl::prop_kind::backward;
  const auto& [x, h, w, b, dx, dh, dw] = layouts;
  const Layout no;  // the final state
  const auto kind = training ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
  if (cell == Cell::rnn) {
    constexpr auto tanh = dnnl::algorithm::eltwise_tanh;
    const dnnl::vanilla_rnn_forward::primitive_desc forward(engine(), kind, tanh, onward, x, h, w, w, b, x,
                                                            no, attributes());
    if (!training) return {forward};
    return {forward,
            dnnl::vanilla_rnn_backward::primitive_desc(engine(), back, tanh, onward, x, h, w, w, b, x, no, dx,
                                                       dh, dw, dw, b, dx, no, forward, attributes())};
  }
  if (cell == Cell::gru) {
    const dnnl::lbr_gru_forward::primitive_desc forward(engine(), kind, onward, x, h, w, w, b, x, no,
                                                        attributes());
    if (!training) return {forward};
    return {forward, dnnl::lbr_gru_backward::primitive_desc(engine(), back, onward, x, h, w, w, b, x, no, dx,
                                                            dh, dw, dw, b, dx, no, forward, attributes())};
  }
  const dnnl::lstm_forward::primitive_desc forward(engine(), kind, onward, x, h, dh, w, w, b, x, no, no,
                                                   attributes());
  if (!training) return {forward};
  return {forward,
          dnnl::lstm_backward::primitive_desc(engine(), back, onward, x, h, dh, w, w, b, x, no, no, dx, dh,
                                              dh, dw, dw, b, dx, no, no, forward, attributes())};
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

/// Given the weight layout of training, oneDNN multiplies all positions by the input weights in one sgemm. In
/// its own layout it reads both matrices at every position. With AVX2 that is a fifth slower, except for one
/// sequence of a wide cell.
bool infers_faster_on_sgemm(const CpuLowering& cpu, const Recurrent& op, TensorId out) {
  const bool one_wide = cpu.shape(out)[1] == 1 && cpu.graph()[op.state_weights[0]].size() > weights_in_cache;
  return cpu.type() == Type::f32 && widest_vectors() == Vectors::avx2 && !one_wide;
}

/// The layers of one node.
class Stack {
 public:
  Stack(CpuLowering& cpu, const Recurrent& op, TensorId out, std::int64_t most_parts)
      : cpu_(cpu),
        op_(op),
        out_(out),
        width_(cpu.shape(out)[2]),
        parts_(cpu, cpu.shape(out)[1], most_parts),
        biases_{op.cell, width_} {
    const Shape matrices{1, 1, width_, gate_count(op.cell), width_};
    const Shape sequence{cpu.shape(out)[0], parts_.size(), width_};
    const Shape state{1, 1, parts_.size(), width_};
    layouts_ = {.sequence = row_major(sequence, cpu.type()),
                .state = row_major(state, cpu.type()),
                .weights = {matrices, cpu.type(), Tag::any},
                .bias = row_major({1, 1, biases_.count() / width_, width_}),
                .wide_sequence = row_major(sequence),
                .wide_state = row_major(state),
                .weight_gradient = {matrices, Type::f32, Tag::ldigo}};
    std::optional<OneThread> one_thread;
    if (parts_.count() > 1) one_thread.emplace();
    const bool training = cpu.settings().training();
    if (!training && infers_faster_on_sgemm(cpu, op, out))
      layouts_.weights = layout_of(describe(op.cell, layouts_, true).forward, DNNL_ARG_WEIGHTS_LAYER);
    passes_ = describe(op.cell, layouts_, training);
  }

  /// An opaque layout is packed for a number of threads, so the reorder and the cell must have the same.
  bool has_opaque_weights() const {
    return passes_.forward.weights_desc(1).get_format_kind() == dnnl::memory::format_kind::opaque ||
           passes_.forward.weights_desc(0).get_format_kind() == dnnl::memory::format_kind::opaque;
  }

  void emit_forward() {
    // A state that is left out is taken as zero too, but oneDNN 3.13 then gets the state weights' gradient
    // wrong.
    const Scratchpad zero_state{cpu_.allocate(layouts_.wide_state)};
    cpu_.emit_in(Phase::setup, "dnnsweep:fill", {zero_state.buffer},
                 CpuLowering::filling(zero_state.buffer, 0));

    Scratchpad input = parts_.split(cpu_.value(op_.input), layouts_.sequence);
    for (std::size_t layer = 0; layer < op_.input_weights.size(); ++layer) {
      const bool is_result = layer + 1 == op_.input_weights.size() && parts_.count() == 1;
      const Scratchpad output = is_result ? Scratchpad{cpu_.value(out_)} : parts_.allocate(layouts_.sequence);
      layers_.push_back(
          {{DNNL_ARG_SRC_LAYER, input},
           {DNNL_ARG_SRC_ITER, zero_state},
           {DNNL_ARG_SRC_ITER_C, is_lstm() ? zero_state : Scratchpad()},
           {DNNL_ARG_DST_LAYER, output},
           {DNNL_ARG_BIAS, {biases_.emit_join(cpu_, biases_of(layer))}},
           {DNNL_ARG_WORKSPACE,
            cpu_.settings().training() ? parts_.allocate(passes_.forward.workspace_desc()) : Scratchpad()}});
      parts_.emit(passes_.forward, arguments_of(passes_.forward, layer));
      input = output;
    }
    parts_.join(input, layouts_.sequence, cpu_.value(out_));
  }

  void emit_backward() const {
    const Layout wide = row_major(cpu_.shape(out_));
    Scratchpad gradient =
        parts_.split(cpu_.reordered(cpu_.gradient(out_), cpu_.layout(out_), wide), layouts_.wide_sequence);
    for (std::size_t layer = layers_.size(); layer-- > 0;) gradient = emit_backward(layer, gradient);
    const Buffer joined = parts_.count() == 1 ? gradient.buffer : cpu_.allocate(wide);
    parts_.join(gradient, layouts_.wide_sequence, joined);
    cpu_.add_gradient(op_.input, cpu_.reordered(joined, wide, cpu_.layout(out_)));
  }

 private:
  bool is_lstm() const { return op_.cell == Cell::lstm; }
  std::array<TensorId, 2> biases_of(std::size_t layer) const {
    return {op_.input_biases[layer], op_.state_biases[layer]};
  }

  /// The arguments that both passes take, with the weights in this pass's layout.
  std::vector<PartArgument> arguments_of(const dnnl::primitive_desc& pass, std::size_t layer) const {
    const Layout& master = layouts_.weight_gradient;
    const ParameterLayout parameter_layout{
        {master.get_dims(), Type::f32, Tag::ldgoi}, master, op_.cell == Cell::gru ? width_ * width_ : 0};
    std::vector<PartArgument> arguments = layers_[layer];
    for (const auto& [role, id] : {std::pair(DNNL_ARG_WEIGHTS_LAYER, op_.input_weights[layer]),
                                   std::pair(DNNL_ARG_WEIGHTS_ITER, op_.state_weights[layer])}) {
      cpu_.parameters().declare(id, parameter_layout);
      arguments.push_back({role, {cpu_.parameters().as(id, layout_of(pass, role))}});
    }
    return arguments;
  }

  /// Returns the gradient of the layer's input. The primitive adds to its parameters' gradients.
  Scratchpad emit_backward(std::size_t layer, const Scratchpad& gradient) const {
    const Scratchpad of_input = parts_.allocate(layouts_.wide_sequence);
    const Scratchpad of_input_weights = parts_.zeros(layouts_.weight_gradient);
    const Scratchpad of_state_weights = parts_.zeros(layouts_.weight_gradient);
    const Scratchpad of_bias = parts_.zeros(layouts_.bias);
    auto arguments = arguments_of(passes_.backward, layer);
    arguments.insert(arguments.end(), {{DNNL_ARG_DIFF_DST_LAYER, gradient},
                                       {DNNL_ARG_DIFF_SRC_LAYER, of_input},
                                       {DNNL_ARG_DIFF_SRC_ITER, parts_.allocate(layouts_.wide_state)},
                                       {DNNL_ARG_DIFF_SRC_ITER_C,
                                        is_lstm() ? parts_.allocate(layouts_.wide_state) : Scratchpad()},
                                       {DNNL_ARG_DIFF_WEIGHTS_LAYER, of_input_weights},
                                       {DNNL_ARG_DIFF_WEIGHTS_ITER, of_state_weights},
                                       {DNNL_ARG_DIFF_BIAS, of_bias}});
    parts_.emit(passes_.backward, arguments);
    cpu_.parameters().add_gradient(op_.input_weights[layer], parts_.total(of_input_weights));
    cpu_.parameters().add_gradient(op_.state_weights[layer], parts_.total(of_state_weights));
    biases_.emit_split(cpu_, biases_of(layer), parts_.total(of_bias));
    return of_input;
  }

  CpuLowering& cpu_;
  Recurrent op_;
  TensorId out_;
  std::int64_t width_;
  BatchParts parts_;
  Biases biases_;
  Layouts layouts_;  // of one part
  Passes passes_;
  std::vector<std::vector<PartArgument>> layers_;
};

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Recurrent& op, TensorId out) {
  const CellShape cell{cpu.shape(out)[1], cpu.graph()[op.state_weights[0]].size(), cpu.settings().training()};
  const RecurrentSplit split = split_recurrent(cell, thread_count());
  const int threads = runtime_keeps_spare_threads() || split.threads == 1 ? split.threads : thread_count();
  std::optional<Stack> stack;
  cpu.with_threads(threads, [&] {
    stack.emplace(cpu, op, out, split.by_batch ? split.threads : 1);
    if (stack->has_opaque_weights()) stack.emplace(cpu, op, out, 1);
    stack->emit_forward();
  });
  return [=, &cpu] { cpu.with_threads(threads, [&] { stack->emit_backward(); }); };
}

}  // namespace dnnsweep::onednn
