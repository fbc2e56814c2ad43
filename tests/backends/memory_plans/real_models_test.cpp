// Lowers the real-world models with a mock backend, so that the sanitizers see full-sized programs and plans.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "backends/lowering/lowering.hpp"
#include "models/family.hpp"

namespace dnnsweep {
namespace {

/// Emits steps that use the buffers which a real backend would use, and that compute nothing.
class MockLowering : public Lowering {
 public:
  explicit MockLowering(Graph graph) : Lowering(std::move(graph), false) { lower_graph(); }

 private:
  Backward lower_node(const Node& node) override {
    std::vector<Buffer> uses{value(node.output)};
    for (const TensorId id : operands(node.op)) uses.push_back(value(id));
    emit("forward", uses, {});
    return [this, &node, uses]() mutable {
      if (!as_loss(node.op)) uses.push_back(gradient(node.output));
      std::vector<std::pair<TensorId, Buffer>> terms;
      for (const TensorId id : operands(node.op)) {
        const Role role = graph()[id].role;
        if (role == Role::activation || role == Role::parameter)
          terms.emplace_back(id, uses.emplace_back(allocate_like(id)));
      }
      emit("backward", uses, {});
      for (const auto& [id, term] : terms) add_gradient(id, term);
    };
  }
  void emit_seeding(TensorId /*id*/, Buffer buffer) override { emit_in(Phase::setup, "seed", {buffer}, {}); }
  void emit_sum(TensorId /*id*/, Buffer total, Buffer term) override { emit("sum", {total, term}, {}); }
  void emit_largest_magnitude(TensorId /*id*/, Buffer /*result*/) override {}
  void emit_checksum(Phase phase, TensorId logits, LogitIndices /*indices*/) override {
    emit_in(phase, "checksum", {value(logits)}, {});
  }
  void parameters_done(std::span<const TensorId> parameters) override {
    for (const TensorId id : parameters) emit_in(Phase::update, "update", {value(id), gradient(id)}, {});
  }
};

void expect_disjoint_buffers(const Step& step, const std::byte* arena, std::int64_t arena_bytes) {
  const auto begin = [&](Buffer buffer) { return buffer.data<std::byte>() - arena; };
  const auto end = [&](Buffer buffer) { return begin(buffer) + buffer.bytes(); };
  for (const Buffer a : step.uses) {
    ASSERT_TRUE(begin(a) >= 0 && end(a) <= arena_bytes) << step.label.kernel;
    for (const Buffer b : step.uses)
      ASSERT_TRUE(a == b || end(a) <= begin(b) || end(b) <= begin(a)) << step.label.kernel;
  }
}

TEST(RealModels, GetDisjointBuffersInEveryStepAndOneUpdateForEachParameter) {
  for (const char* model :
       {"resnet50", "densenet121", "squeezenet", "mobilenet", "retinanet", "transformer_base"}) {
    for (const char* mode : {"train", "infer"}) {
      SCOPED_TRACE(fmt::format("{} {}", model, mode));
      Case spec;
      spec.set(Key::model, std::string_view(model));
      spec.set(Key::mode, std::string_view(mode));
      spec.set(Key::batch, 1);
      MockLowering lowering(build_graph(complete(spec)));
      Program& program = lowering.program();
      const std::int64_t bytes = program.plan();
      const auto arena = std::make_unique_for_overwrite<std::byte[]>(bytes);  // its pages are never touched
      program.bind(arena.get());

      for (const Step* step : program.steps(Pass::step)) expect_disjoint_buffers(*step, arena.get(), bytes);
      EXPECT_EQ(std::ranges::count(program.kernels(), "update"),
                spec.settings().training() ? std::ssize(lowering.graph().parameters()) : 0);
    }
  }
}

}  // namespace
}  // namespace dnnsweep
