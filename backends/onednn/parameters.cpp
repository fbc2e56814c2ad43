#include "backends/onednn/parameters.hpp"

#include "backends/onednn/lowering.hpp"
#include "backends/onednn/packed.hpp"
#include "backends/worker/digest.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::onednn {
namespace {

void swap_runs(float* values, std::int64_t length) {
  std::swap_ranges(values, values + length, values + length);
}

bool only_type_differs(const Layout& a, const Layout& b) {
  const auto unblocked = [](const Layout& layout) {
    return layout.get_format_kind() == dnnl::memory::format_kind::blocked && layout.get_inner_nblks() == 0;
  };
  return unblocked(a) && unblocked(b) && retyped(a, b.get_data_type()) == b;
}

/// Generates a matrix a row at a time, straight into its layout and type.
Buffer seeded_by_rows(CpuLowering& cpu, const Tensor& tensor, const Layout& layout) {
  const Buffer stored = cpu.allocate(layout);
  const auto fill = [&tensor, stored, offsets = Offsets(layout), rows = layout.get_dims()[0],
                     seed = cpu.settings().seed]<class T>(Thread thread) {
    const Range cleared = thread.share(stored.bytes() / static_cast<std::int64_t>(sizeof(T)));
    std::fill_n(stored.data<T>() + cleared.begin, cleared.size(), T{});  // oneDNN requires zeros as padding
    thread.barrier();
    std::vector<float> values(tensor.size() / rows);
    const Range mine = thread.share(rows);
    for (std::int64_t row = mine.begin; row < mine.end; ++row) {
      fill_values(tensor, seed, row * std::ssize(values), values);
      offsets.write_row(values.data(), row, stored.data<T>());
    }
  };
  const Precision precision =
      layout.get_data_type() == Type::f32 ? Precision::fp32 : cpu.settings().precision;
  cpu.emit_in(Phase::setup, "dnnsweep:seed", {stored}, CpuLowering::parallel(vectorised(precision, fill)));
  return stored;
}

}  // namespace

const ParameterLayout& Parameters::declare(TensorId id, const ParameterLayout& parameter_layout) {
  const auto [at, is_new] = entries_.try_emplace(id, parameter_layout);
  const bool trained = cpu_.graph()[id].role == Role::parameter && cpu_.settings().training();
  if (is_new && trained) at->second.weights.master = seeded(id, parameter_layout.master);
  return at->second.parameter_layout;
}

Parameters::Entry& Parameters::entry(TensorId id) {
  if (!entries_.contains(id)) declare(id, {row_major(cpu_.shape(id)), row_major(cpu_.shape(id))});
  return entries_.at(id);
}

Buffer Parameters::seeded(TensorId id, const Layout& layout) {
  const Tensor& tensor = cpu_.graph()[id];
  const ParameterLayout& parameter_layout = entry(id).parameter_layout;
  const bool is_matrix = layout.get_ndims() == 2 && parameter_layout.swapped == 0 &&
                         parameter_layout.logical == row_major(layout.get_dims());
  if (is_matrix && is_large(tensor) && layout != parameter_layout.logical)
    return seeded_by_rows(cpu_, tensor, layout);
  const Buffer values = cpu_.allocate(parameter_layout.logical);
  const auto fill = [&tensor, values, swapped = parameter_layout.swapped,
                     seed = cpu_.settings().seed](Thread thread) {
    const Range mine = thread.share(tensor.size(), line_floats);
    fill_values(tensor, seed, mine.begin, std::span(values.data<float>() + mine.begin, mine.size()));
    thread.barrier();
    if (thread.index == 0) swap_runs(values.data<float>(), swapped);
  };
  cpu_.emit_in(Phase::setup, "dnnsweep:seed", {values}, CpuLowering::parallel(tensor.size(), fill));
  return cpu_.reordered(values, parameter_layout.logical, layout, true);
}

Buffer Parameters::packed_once(TensorId id, const Layout& layout, const std::function<Buffer()>& make) {
  auto& packed = entry(id).packed;
  const auto found = std::ranges::find(packed, layout, &std::pair<Layout, Buffer>::first);
  return found != packed.end() ? found->second : packed.emplace_back(layout, make()).second;
}

Buffer Parameters::as(TensorId id, const Layout& layout) {
  if (!cpu_.settings().training()) return packed_once(id, layout, [&] { return seeded(id, layout); });
  auto& [parameter_layout, weights, packed] = entry(id);
  if (layout == parameter_layout.master || !only_type_differs(parameter_layout.master, layout)) {
    return cpu_.reordered(weights.master, parameter_layout.master, layout);
  }
  if (!weights.rounded)
    weights.rounded = cpu_.reordered(weights.master, parameter_layout.master, layout, true);
  return weights.rounded;
}

void Parameters::add_gradient(TensorId id, Buffer term, const Layout& layout) {
  Entry& parameter = entry(id);
  term = cpu_.reordered(term, layout, parameter.parameter_layout.master);
  if (parameter.weights.gradient) {
    cpu_.emit_addition(Precision::fp32, parameter.weights.count(), parameter.weights.gradient, term);
  } else {
    parameter.weights.gradient = term;
  }
}

void Parameters::update(std::span<const TensorId> ids) {
  std::vector<Weights> done;
  for (const TensorId id : ids) {
    done.push_back(entry(id).weights);
    if (cpu_.inspecting()) cpu_.program().keep(done.back().gradient);
  }
  cpu_.settings().data_parallel() ? reductions_.add(done) : optimizer_.add(done);
}

void Parameters::finish_updates() {
  reductions_.finish();
  optimizer_.flush();
}

std::string Parameters::digest() const {
  std::string digest;
  for (const auto& [id, each] : entries_) {
    const Buffer master = each.weights.master;
    digest = extended_digest(digest, std::span(master.data<std::byte>(), master.bytes()));
  }
  return digest;
}

std::vector<float> Parameters::read(TensorId id, Part part) const {
  if (!cpu_.settings().training())
    throw CaseError(Status::unsupported, "parameters can be read only in training");
  const auto& [parameter_layout, weights, packed] = entries_.at(id);
  auto values = read_as(part == Part::value ? weights.master : weights.gradient, parameter_layout.master,
                        parameter_layout.logical);
  swap_runs(values.data(), parameter_layout.swapped);
  if (part == Part::gradient)
    convert(values.data(), std::ssize(values), values.data(), 1 / cpu_.loss_scale());
  return values;
}

std::vector<float> read_as(Buffer buffer, const Layout& stored, const Layout& logical) {
  std::vector<float> values(element_count(logical.get_dims()));
  dnnl::memory from(stored, engine(), buffer.data());
  dnnl::memory to(logical, engine(), values.data());
  dnnl::reorder(from, to).execute(dnnl::stream(engine()), from, to);
  return values;
}

}  // namespace dnnsweep::onednn
