#include "backends/onednn/lowering.hpp"
#include "backends/onednn/packed.hpp"

namespace dnnsweep::onednn {
namespace {

/// Which row of a table each token takes: the one that it names, or else that of its position.
struct Lookup {
  Buffer tokens;
  std::int64_t first_position = 0;
  std::int64_t length = 1;

  std::int64_t operator()(std::int64_t token) const {
    return tokens ? tokens.data<std::int32_t>()[token] : first_position + token % length;
  }
};

/// Each thread owns some of the table's rows, or of a short table also some of its columns. So the sums need
/// no locks, and their order is deterministic.
void emit_scatter(CpuLowering& cpu, TensorId table, const Lookup& lookup, std::int64_t count,
                  Buffer gradient) {
  const std::int64_t rows = cpu.shape(table)[0];
  const std::int64_t width = cpu.shape(table)[1];
  const Buffer partial = cpu.parameters().partial_gradient(table);
  const Buffer total = partial ? partial : cpu.allocate_floats(rows * width);
  cpu.emit_loop("dnnsweep:embedding", (rows + count) * width, {lookup.tokens, gradient, total},
                [=]<class T>(Thread thread) {
                  const auto place = thread.in_grid(rows);
                  if (!place) return;
                  const Range mine = place->first.share(rows);
                  const Range columns = place->second.share(width, line_floats);
                  float* sums = total.data<float>() + columns.begin;
                  const T* terms = gradient.data<T>() + columns.begin;
                  for (std::int64_t row = mine.begin; row < mine.end && !partial; ++row)
                    std::fill_n(sums + row * width, columns.size(), 0);
                  for (std::int64_t token = 0; token < count; ++token) {
                    const std::int64_t row = lookup(token);
                    if (row >= mine.begin && row < mine.end)
                      accumulate(terms + token * width, columns.size(), sums + row * width);
                  }
                });
  if (!partial) cpu.parameters().add_gradient(table, total, row_major(cpu.shape(table)));
}

/// The layout of a tied table as its dense layer packs it, if tokens are to be looked up there and not in a
/// second, row-major copy. That is slower, so `infer` keeps the copy of all but a large table.
std::optional<Layout> shared_layout(const CpuLowering& cpu, TensorId table) {
  const Graph& graph = cpu.graph();
  if (graph.settings.training() || (graph.settings.mode == Mode::infer && !is_large(graph[table]))) return {};
  for (const Node& node : graph.nodes) {
    const auto* dense = std::get_if<Dense>(&node.op);
    if (dense && dense->weight == table && !cpu.quantises(node.op))
      return packed(graph[node.output].rows(), cpu.shape(table), cpu.type());
  }
  return {};
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Embedding& op, TensorId out) {
  const auto rows_of = [&](TensorId id) {
    return cpu.parameters().as(id, row_major(cpu.shape(id), cpu.type()));
  };
  const std::int64_t count = cpu.graph()[out].rows();
  const std::int64_t width = cpu.shape(out).back();
  const Lookup by_token{cpu.value(op.tokens)};
  const Lookup by_position{{}, op.first_position, cpu.shape(out)[1]};
  const std::optional<Layout> shared = shared_layout(cpu, op.table);
  const Buffer table = shared ? cpu.parameters().as(op.table, *shared) : rows_of(op.table);
  const std::optional<Offsets> offsets(shared);
  const Buffer positions = op.positions ? rows_of(*op.positions) : Buffer();
  const Buffer output = cpu.value(out);
  cpu.emit_loop("dnnsweep:embedding", count * width, {by_token.tokens, table, positions, output},
                [=]<class T>(Thread thread) {
                  const Range mine = thread.share(count);
                  for (std::int64_t token = mine.begin; token < mine.end; ++token) {
                    T* row = output.data<T>() + token * width;
                    if (offsets) {
                      offsets->read_row(table.data<T>(), by_token(token), row);
                    } else {
                      std::copy_n(table.data<T>() + by_token(token) * width, width, row);
                    }
                    if (positions) accumulate(positions.data<T>() + by_position(token) * width, width, row);
                  }
                });

  return [=, &cpu] {
    const Buffer gradient = cpu.gradient(out);
    emit_scatter(cpu, op.table, by_token, count, gradient);
    if (op.positions) emit_scatter(cpu, *op.positions, by_position, count, gradient);
  };
}

}  // namespace dnnsweep::onednn
