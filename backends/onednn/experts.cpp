// The step gathers the tokens into rows that are sorted by expert, one row for each token-expert pair. Each
// of the two layers is then a grouped matmul, and each token adds up its own rows, in the order of its
// experts.
#include "backends/onednn/eight_bit_groups.hpp"
#include "backends/onednn/eight_bit_operands.hpp"
#include "backends/onednn/swiglu.hpp"
#include "backends/onednn/weight_only.hpp"
#include "models/graph/expert_choice.hpp"

namespace dnnsweep::onednn {
namespace {

/// The steps that move between tokens and sorted rows. Shares and their gradients are fp32, by sorted row.
class Routing {
 public:
  Routing(CpuLowering& cpu, const Experts& op)
      : cpu_(&cpu),
        tokens_(cpu.graph()[op.input].rows()),
        active_(op.active),
        experts_(op.count(cpu.graph().tensors)),
        width_(cpu.shape(op.input).back()) {
    Tables tables{choose_experts(cpu.graph(), op), std::vector<std::int32_t>(rows())};
    for (std::int32_t row = 0; row < rows(); ++row) tables.rows[tables.pairs[row]] = row;
    tables_ = std::make_shared<const Tables>(std::move(tables));
  }

  std::int64_t tokens() const { return tokens_; }
  std::int64_t rows() const { return tokens_ * active_; }
  const std::vector<std::int64_t>& starts() const { return tables_->starts; }

  Buffer emit_gather(Buffer by_token, std::int64_t element_bytes) const;
  /// output = base + the sum of share * row. `base` may be null or the output; null shares are ones.
  void emit_combine(Buffer by_row, Buffer shares, Buffer base, Buffer output) const;
  Buffer emit_shares(Buffer logits) const;
  Buffer emit_logit_gradient(Buffer shares, Buffer dshares) const;

 private:
  struct Tables : ExpertChoice {
    std::vector<std::int32_t> rows;  // of each pair
  };

  CpuLowering* cpu_;
  std::int64_t tokens_, active_, experts_, width_;
  std::shared_ptr<const Tables> tables_;
};

Buffer Routing::emit_gather(Buffer by_token, std::int64_t element_bytes) const {
  const std::int64_t bytes = width_ * element_bytes;
  const Buffer by_row = cpu_->program().allocate(product({rows(), bytes}));
  cpu_->emit("dnnsweep:gather", {by_token, by_row},
             CpuLowering::parallel(rows() * width_, [=, *this](Thread thread) {
               const Range mine = thread.share(rows());
               for (std::int64_t row = mine.begin; row < mine.end; ++row) {
                 std::copy_n(by_token.data<std::byte>() + tables_->pairs[row] / active_ * bytes, bytes,
                             by_row.data<std::byte>() + row * bytes);
               }
             }));
  return by_row;
}

void Routing::emit_combine(Buffer by_row, Buffer shares, Buffer base, Buffer output) const {
  constexpr std::int64_t run_size = 1024;
  const std::int64_t runs = divide_up(width_, run_size);
  const auto combine = [=, *this]<class T>(Thread thread) {
    const Range mine = thread.share(tokens_ * runs);
    for (std::int64_t run = mine.begin; run < mine.end; ++run) {
      const std::int64_t token = run / runs, first = run % runs * run_size;
      const std::int64_t count = std::min(run_size, width_ - first);
      alignas(64) std::array<float, run_size> sums;
      if (base) {
        convert(base.data<T>() + token * width_ + first, count, sums.data());
      } else {
        std::fill_n(sums.data(), count, 0);
      }
      for (std::int64_t pair = token * active_; pair < (token + 1) * active_; ++pair) {
        const std::int64_t row = tables_->rows[pair];
        const float share = shares ? shares.data<float>()[row] : 1;
        const T* term = by_row.data<T>() + row * width_ + first;
#pragma omp simd
        for (std::int64_t i = 0; i < count; ++i) sums[i] += share * load(term[i]);
      }
      convert(sums.data(), count, output.data<T>() + token * width_ + first);
    }
  };
  cpu_->emit_loop("dnnsweep:combine", rows() * width_, {by_row, shares, base, output}, combine);
}

Buffer Routing::emit_shares(Buffer logits) const {
  const Buffer shares = cpu_->allocate_floats(rows());
  cpu_->emit_loop("dnnsweep:shares", 16 * rows(), {logits, shares}, [=, *this]<class T>(Thread thread) {
    std::array<float, Experts::max_count> chosen;
    const Range mine = thread.share(tokens_);
    for (std::int64_t token = mine.begin; token < mine.end; ++token) {
      const std::int64_t first = token * active_;
      for (std::int64_t i = 0; i < active_; ++i)
        chosen[i] = load(logits.data<T>()[token * experts_ + tables_->experts[first + i]]);
      const float total = exponentiate(chosen.data(), active_, 1, chosen.data()).total;
      for (std::int64_t i = 0; i < active_; ++i)
        shares.data<float>()[tables_->rows[first + i]] = chosen[i] / total;
    }
  });
  return shares;
}

Buffer Routing::emit_logit_gradient(Buffer shares, Buffer dshares) const {
  const Buffer dlogits = cpu_->allocate(matrix(tokens_, experts_, cpu_->type()));
  const auto softmax_backward = [=, *this]<class T>(Thread thread) {
    const float *share = shares.data<float>(), *dshare = dshares.data<float>();
    const Range mine = thread.share(tokens_);
    for (std::int64_t token = mine.begin; token < mine.end; ++token) {
      const std::int32_t* row = &tables_->rows[token * active_];
      float mean = 0;
      for (std::int64_t i = 0; i < active_; ++i) mean += share[row[i]] * dshare[row[i]];
      T* to = dlogits.data<T>() + token * experts_;
      std::fill_n(to, experts_, T{});
      for (std::int64_t i = 0; i < active_; ++i)
        store(to[tables_->experts[token * active_ + i]], share[row[i]] * (dshare[row[i]] - mean));
    }
  };
  cpu_->emit_loop("dnnsweep:shares", 16 * rows() + tokens_ * experts_, {shares, dshares, dlogits},
                  softmax_backward);
  return dlogits;
}

/// The second layer is linear, so the backward pass applies the shares to its narrower input, and its output
/// need not be kept. Multiplies `hidden` and its gradient by the shares, and returns their gradient.
Buffer emit_share_gradient(CpuLowering& cpu, Buffer shares, Buffer hidden, Buffer dhidden, std::int64_t rows,
                           std::int64_t width) {
  const Buffer dshares = cpu.allocate_floats(rows);
  const auto scale = [=]<class T>(Thread thread) {
    const Range mine = thread.share(rows);
    for (std::int64_t row = mine.begin; row < mine.end; ++row) {
      const float share = shares.data<float>()[row];
      T *h = hidden.data<T>() + row * width, *dh = dhidden.data<T>() + row * width;
      float total = 0;
#pragma omp simd reduction(+ : total)
      for (std::int64_t i = 0; i < width; ++i) {
        total += load(h[i]) * load(dh[i]);
        store(h[i], share * load(h[i]));
        store(dh[i], share * load(dh[i]));
      }
      dshares.data<float>()[row] = total;
    }
  };
  cpu.emit_loop("dnnsweep:apply_shares", 2 * rows * width, {shares, hidden, dhidden, dshares}, scale);
  return dshares;
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Experts& op, TensorId out) {
  const Routing routing(cpu, op);
  const GroupedMatmul router(cpu, op.router, {0, routing.tokens()});
  const GroupedMatmul gate_and_up(cpu, op.gate_and_up, routing.starts());
  const GroupedMatmul down(cpu, op.down, routing.starts());
  const std::int64_t width = down.inputs(), hidden_size = routing.rows() * width;
  const std::int64_t float_bytes = element_bytes(cpu.settings().precision);

  // `scaled_as` is the tensor by which the input's scale goes.
  const std::optional<Precision> precision = cpu.quantises(op);
  const bool eight_bit = precision && quantises_inputs(*precision);
  const auto operand = [&](Buffer values, std::int64_t size, TensorId scaled_as) {
    return eight_bit ? emit_quantised(cpu, values, size, *precision, cpu.input_scale(scaled_as)) : values;
  };
  const auto multiply = [&](const GroupedMatmul& matmul, Buffer rows, TensorId scaled_as) {
    if (eight_bit) return emit_eight_bit_groups(cpu, matmul, rows, *precision, cpu.input_scale(scaled_as));
    return precision ? emit_weight_only_groups(cpu, matmul, rows, *precision) : matmul.emit_forward(rows);
  };

  const Buffer input = cpu.value(op.input);
  const Buffer shares = routing.emit_shares(router.emit_forward(input));
  const Buffer gathered = routing.emit_gather(operand(input, cpu.graph()[op.input].size(), op.input),
                                              eight_bit ? 1 : float_bytes);
  const Buffer gates = multiply(gate_and_up, gathered, op.input);
  const Buffer hidden = cpu.allocate(matrix(routing.rows(), width, cpu.type()));
  emit_swiglu(cpu, gates, hidden, hidden_size, width);
  if (const Buffer largest = cpu.inner_largest_magnitude(op.down))
    cpu.emit_largest_magnitude(hidden, hidden_size, largest);
  const Buffer results = multiply(down, operand(hidden, hidden_size, op.down), op.down);
  routing.emit_combine(results, shares, op.residual ? cpu.value(*op.residual) : Buffer(), cpu.value(out));

  return [=, &cpu] {
    const Buffer gradient = cpu.gradient(out);
    const Buffer dresults = routing.emit_gather(gradient, float_bytes);  // before the shares
    const Buffer dhidden = down.emit_input_gradient(dresults);
    const Buffer dshares = emit_share_gradient(cpu, shares, hidden, dhidden, routing.rows(), width);
    down.emit_weight_gradient(dresults, hidden);
    const Buffer dgates = gates;
    emit_swiglu_gradient(cpu, gates, dhidden, dgates, hidden_size, width);
    const Buffer dlogits = routing.emit_logit_gradient(shares, dshares);

    const Buffer saved = cpu.saved(op.input);
    gate_and_up.emit_weight_gradient(dgates, routing.emit_gather(saved, float_bytes));
    router.emit_weight_gradient(dlogits, saved);
    if (cpu.graph().takes_gradient(op.input)) {
      const Buffer dinput = router.emit_input_gradient(dlogits);
      routing.emit_combine(gate_and_up.emit_input_gradient(dgates), {}, dinput, dinput);
      cpu.add_gradient(op.input, dinput);
    }
    if (op.residual && cpu.graph().takes_gradient(*op.residual)) cpu.add_gradient(*op.residual, gradient);
  };
}

}  // namespace dnnsweep::onednn
