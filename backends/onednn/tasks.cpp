#include "backends/onednn/tasks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <list>

namespace dnnsweep::onednn {

const Primitive* shared_primitive(CpuLowering& cpu, std::string_view kind, const std::vector<Layout>& layouts,
                                  const std::vector<int>& roles,
                                  const std::function<dnnl::primitive_desc_base()>& describe) {
  using Made = std::pair<std::vector<Layout>, Primitive>;
  using Key = std::tuple<std::string, int, Shape>;  // layouts have no order
  auto& similar = cpu.shared<std::map<Key, std::list<Made>>>()[{std::string(kind), thread_count(),
                                                                layouts.front().get_dims()}];
  if (const auto found = std::ranges::find(similar, layouts, &Made::first); found != similar.end())
    return &found->second;
  const OneThread one_thread;
  return &similar.emplace_back(layouts, Primitive(describe(), roles)).second;
}

const Primitive* shared_matmul(CpuLowering& cpu, const Layout& a, const Layout& b, const Layout& c,
                               bool adding) {
  return shared_primitive(
      cpu, adding ? "adding matmul" : "matmul", {a, b, c}, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST},
      [&] { return dnnl::matmul::primitive_desc(engine(), a, b, c, attributes_adding(adding)); });
}

void Tasks::add(const std::string& kernel, std::int64_t scratch_bytes, Task task) {
  if (!kernel.empty()) kernels_.insert(kernel);
  scratch_bytes_ = std::max(scratch_bytes_, scratch_bytes);
  tasks_.push_back(std::move(task));
}

void Tasks::add_matmul(const Matrix& a, const Matrix& b, const Matrix& out, bool adding) {
  const Primitive* call = shared_matmul(cpu_, a.layout, b.layout, out.layout, adding);
  add(call->kernel(), call->scratch_bytes(),
      [call, left = a.buffer, right = b.buffer, result = out.buffer](std::byte* scratch) {
        (*call)({left.data(), right.data(), result.data()}, scratch);
      });
}

void Tasks::add_sgemm(const Matmul& p, const Tile& tile) {
  add("sgemm", 0, [p, tile](std::byte* /*scratch*/) { p.sgemm(tile, p.out.data<float>(), p.adding); });
}

std::function<void()> Tasks::step(std::vector<Buffer>& uses) {
  const Scratchpad scratch = cpu_.allocate_scratchpad(scratch_bytes_);
  uses.push_back(scratch.buffer);
  return CpuLowering::parallel([tasks = std::move(tasks_), scratch](Thread thread) {
    thread.for_each_task(std::ssize(tasks),
                         [&](std::int64_t task) { tasks[task](scratch.of(thread.index)); });
  });
}

void Tasks::emit(std::string_view suffix, std::vector<Buffer> uses) {
  auto run = step(uses);
  cpu_.emit(fmt::format("{}:{}", fmt::join(kernels_, "+"), suffix), uses, std::move(run));
}

void Tasks::emit_in_setup(std::vector<Buffer> uses) {
  auto run = step(uses);
  cpu_.emit_in(Phase::setup, "dnnsweep:seed", uses, std::move(run));
}

}  // namespace dnnsweep::onednn
