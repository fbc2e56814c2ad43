// A mixture of experts. Each matmul is one batch over the experts that have a token. Their rows are padded
// with zeros to those of the fullest, so padding adds nothing to a gradient or to a calibrated scale.
#include "backends/cudnn/kernels/experts.hpp"

#include "backends/cudnn/eight_bit.hpp"
#include "backends/cudnn/elementwise.hpp"
#include "backends/cudnn/kernels/swiglu.hpp"
#include "models/graph/expert_choice.hpp"

namespace dnnsweep::cudnn {
namespace {

/// The rows that the pairs of token and expert take.
struct Placement {
  std::vector<std::int32_t> used, unused;  // the experts with and without a token
  Index rows = 0;                          // of each expert that is used
  Buffer routes, pairs;                    // the tables of the kernels

  Index batch() const { return std::ssize(used); }
};

Placement place_pairs(GpuLowering& gpu, const Experts& op) {
  const ExpertChoice choice = choose_experts(gpu.graph(), op);
  Placement placed;
  for (std::int32_t expert = 0; expert < op.count(gpu.graph().tensors); ++expert) {
    (choice.pairs_of(expert).empty() ? placed.unused : placed.used).push_back(expert);
    placed.rows = std::max(placed.rows, std::ssize(choice.pairs_of(expert)));
  }
  // Tensor cores take eight rows at a time anyway, and the layers then have fewer shapes to tune.
  if (placed.rows > 8) placed.rows = divide_up(placed.rows, 8) * 8;
  if (placed.batch() * placed.rows > INT32_MAX)
    throw CaseError(Status::unsupported, "the experts of a layer have 2^31 rows or more");

  std::vector<Route> routes(choice.pairs.size());
  std::vector<std::int32_t> pairs;
  for (const std::int32_t expert : placed.used) {
    const std::size_t end = pairs.size() + placed.rows;
    for (const std::int32_t pair : choice.pairs_of(expert)) {
      routes[pair] = {expert, static_cast<std::int32_t>(pairs.size())};
      pairs.push_back(pair);
    }
    pairs.resize(end, -1);
  }
  placed.routes = gpu.upload(routes).read_only();
  placed.pairs = gpu.upload(pairs).read_only();
  return placed;
}

class ExpertsLayer {
 public:
  ExpertsLayer(GpuLowering& gpu, const Experts& op, TensorId output)
      : gpu_(gpu),
        op_(op),
        output_(output),
        precision_(gpu.quantises(op)),
        placed_(place_pairs(gpu, op)),
        x_{{gpu.value(op.input).read_only(), gpu.type()}, gpu.grid(op.input)},
        router_{{gpu.parameters().weights(op.router), gpu.type()}, gpu.grid(op.router)},
        routing_{x_.grid.rows, router_.grid.rows, static_cast<int>(op.active)} {}

  void emit_forward() {
    emit_router();
    const Index width = op_.width(gpu_.graph().tensors);
    emit_gather();
    gate_and_up_ = emit_layer(gathered_, {op_.input, op_.gate_and_up}, 2);
    hidden_ = allocate_input(width);
    gpu_.launch<SwiGluForward>(gate_and_up_.array, hidden_.array, inverse_scale(op_.down), all_rows(hidden_));
    if (const Buffer largest = gpu_.inner_largest_magnitude(op_.down))
      emit_largest_of(gpu_, hidden_.array.buffer, all_rows(hidden_), largest);
    results_ = emit_layer(hidden_, {op_.down, op_.down}, 1);
    emit_sum(results_, logits_, gpu_.operand(op_.residual), gpu_.value(output_));
  }

  void emit_backward() const {
    const Buffer dy = gpu_.gradient(output_);
    const Buffer shares =
        gpu_.program().allocate(routing_.tokens * op_.active * Index{sizeof(ShareGradient)});
    const Matrix dlogits{gpu_.allocate(routing_.tokens * routing_.experts, gpu_.type()),
                         {routing_.tokens, routing_.experts}};
    gpu_.launch<SumExpertsBackward>(placed_.pairs, placed_.routes, logits_, routing_, dy, results_.array,
                                    all_rows(results_), shares);
    gpu_.launch<SharesBackward>(placed_.routes, shares, routing_, dlogits.array);
    const Matrix& dresults = results_;

    const Destination drouter = weight_gradient(gpu_, op_.router);
    gpu_.emit_aside([&] { emit_matmul(gpu_, matmul_into(drouter, router_.grid, dlogits.transposed(), x_)); });
    emit_weight_gradient(op_.down, dresults, hidden_);
    const Matrix dhidden = emit_times(dresults, weights(op_.down));
    const Matrix dgate_and_up = allocate_rows(gate_and_up_.grid.columns, gpu_.type());
    gpu_.launch<SwiGluBackward>(gate_and_up_.array, dhidden.array, dgate_and_up.array, false,
                                all_rows(dhidden));
    emit_weight_gradient(op_.gate_and_up, dgate_and_up, gathered_);

    gpu_.accumulate_gradient(op_.input, [&](Destination dx) {
      emit_matmul(gpu_, matmul_into(dx, x_.grid, dlogits, router_));
      emit_sum(emit_times(dgate_and_up, weights(op_.gate_and_up)), {}, dx.array.buffer, dx.array.buffer);
    });
    pass_gradient(gpu_, op_.residual, dy);
  }

 private:
  Grid all_rows(const Matrix& matrix) const { return {placed_.batch() * placed_.rows, matrix.grid.columns}; }
  Matrix allocate_rows(Index columns, Type type) const {
    return {gpu_.allocate(product({placed_.batch(), placed_.rows, columns}), type), {placed_.rows, columns}};
  }
  /// The input of a matmul with the experts' weights.
  Matrix allocate_input(Index columns) const {
    return precision_ ? allocate_rows(eight_bit_padded(columns), gpu_.eight_bit_type())
                      : allocate_rows(columns, gpu_.type());
  }
  float inverse_scale(TensorId input) const { return precision_ ? 1 / gpu_.input_scale(input) : 1; }

  /// The matrices of the used experts, in a weight or in its gradient.
  Matrix of_used(TensorId weight, Array array) const {
    const Grid grid = gpu_.grid(weight);
    return {.array = array, .grid = {grid.rows / routing_.experts, grid.columns}, .picks = placed_.used};
  }
  Matrix weights(TensorId id) const { return of_used(id, {gpu_.parameters().weights(id), gpu_.type()}); }

  /// Only the last kernel needs the logits. With few tokens their matmul is all latency, which another stream
  /// hides.
  void emit_router() {
    logits_ = gpu_.allocate(routing_.tokens * routing_.experts, Type::fp32).buffer;
    const auto emit = [&] {
      emit_matmul(gpu_, {x_, router_.transposed(), {{logits_}, {routing_.tokens, routing_.experts}}});
    };
    if (!gpu_.uses(Variant::side_streams, [&] { return routing_.tokens <= 256; })) return emit();
    gpu_.emit_as(Variant::side_streams, [&] { gpu_.emit_job(emit); });
  }

  void emit_gather() {
    if (routing_.tokens == 1 && !precision_) {  // all experts read the input where it is
      gathered_ = x_;
      gathered_.picks.resize(placed_.batch());
      return;
    }
    gathered_ = allocate_input(x_.grid.columns);
    gpu_.launch<GatherTokens>(placed_.pairs, x_.array, gathered_.array, inverse_scale(op_.input),
                              x_.grid.columns, all_rows(gathered_), routing_.active);
  }

  Matrix emit_times(const Matrix& x, const Matrix& w) const {
    Matrix y = allocate_rows(w.is_transposed ? w.grid.rows : w.grid.columns, gpu_.type());
    emit_batched_matmul(gpu_, {.left = x, .right = w, .out = y, .batch = placed_.batch()});
    return y;
  }

  /// A dense layer for each expert. Its output has `parts` of equal width, which in 8 bits are each padded.
  /// There the used experts are stored first, so that a strided batch serves for any choice.
  Matrix emit_layer(const Matrix& x, MatmulOperands ids, int parts) const {
    if (!precision_) return emit_times(x, weights(ids.weight).transposed());
    std::vector<std::int32_t> order;
    for (const auto* experts : {&placed_.used, &placed_.unused}) {
      for (const std::int32_t expert : *experts)
        for (int part = 0; part < parts; ++part) order.push_back(expert * parts + part);
    }
    const Index width = gpu_.grid(ids.weight).rows / std::ssize(order);
    const ScaledWeight weight = emit_eight_bit_matrices(gpu_, ids, *precision_, width, order);
    Matrix y = allocate_rows(parts * eight_bit_padded(width), gpu_.type());
    const Matrix w{weight.elements, {y.grid.columns, x.grid.columns}};
    emit_eight_bit_batch(gpu_, {.left = x, .right = w.transposed(), .out = y, .batch = placed_.batch()},
                         weight.scales);
    return y;
  }

  void emit_sum(const Matrix& rows, Buffer logits, Buffer addend, Buffer y) const {
    gpu_.launch<SumExperts>(placed_.routes, logits, routing_, rows.array, rows.grid.columns, addend, y,
                            x_.grid.columns);
  }

  void emit_weight_gradient(TensorId weight, const Matrix& dy, const Matrix& x) const {
    const Destination dw = weight_gradient(gpu_, weight);
    Matmul matmul = matmul_into(dw, {}, dy.transposed(), x);
    matmul.out = of_used(weight, dw.array);
    matmul.batch = placed_.batch();
    gpu_.emit_aside([&] {
      if (!dw.adds && !placed_.unused.empty()) gpu_.emit_zeroing(gpu_.phase(), dw.array.buffer);
      emit_batched_matmul(gpu_, matmul);
    });
  }

  GpuLowering& gpu_;
  Experts op_;
  TensorId output_;
  std::optional<Precision> precision_;  // if the experts are quantised
  Placement placed_;
  Matrix x_, router_;
  Routing routing_;
  Buffer logits_;                                     // fp32 [tokens, experts]
  Matrix gathered_, gate_and_up_, hidden_, results_;  // batches, with the rows of each used expert
};

}  // namespace

template <>
Backward lower(GpuLowering& gpu, const Experts& op, TensorId output) {
  ExpertsLayer layer(gpu, op, output);
  layer.emit_forward();
  return [layer] { layer.emit_backward(); };
}

}  // namespace dnnsweep::cudnn
