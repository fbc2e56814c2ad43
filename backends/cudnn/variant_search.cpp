#include "backends/cudnn/variant_search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <sstream>

namespace dnnsweep::cudnn {
namespace {

/// What the search adds in turn to the best variants so far. A persistent algorithm may be faster, or be
/// accepted at all, only for padded and packed data.
std::vector<Variants> search_order() {
  using enum Variant;
  std::vector<Variants> order{{padded_cells}, {packed_sequences}};
  for (const Variant algorithm : {persistent_static, persistent_small, persistent_dynamic}) {
    order.push_back({algorithm});
    order.push_back({algorithm, padded_cells, packed_sequences});
  }
  for (const Variant variant :
       {padded_dense, padded_channels, space_to_depth, split_batch_norm, max_pool_indices, second_stream}) {
    order.push_back({variant});
  }
  return order;
}

std::string text_of(const Variants& variants) {
  if (variants.empty()) return "none";
  return fmt::to_string(fmt::join(variants | std::views::transform(name_of<Variant>), ","));
}

Variants parse_variants(const std::string& text) {
  Variants variants;
  std::istringstream words(text == "none" ? "" : text);
  for (std::string word; std::getline(words, word, ',');) {
    const auto variant = from_name<Variant>(word);
    if (!variant) {
      throw CaseError(Status::failed, fmt::format("{}: '{}' is not one of none, {}", variants_variable, word,
                                                  fmt::join(names(Variant{}), ", ")));
    }
    variants.insert(*variant);
  }
  return variants;
}

/// What a model computed, and how fast.
struct Trial {
  Checksum checksum;
  double gradient_norm = 0;
  double loss = 0;  // of the third step, so in training after two updates
  double seconds = 0;

  bool agrees_with(const Trial& other, double tolerance) const {
    const auto close = [&](double a, double b) { return std::abs(a - b) <= tolerance * std::abs(b); };
    return checksum_distance(checksum, other.checksum) <= tolerance &&
           close(gradient_norm, other.gradient_norm) && close(loss, other.loss);
  }
};

Trial run_trial(GpuModel& model, bool training) {
  Trial trial;
  if (training) {
    trial.gradient_norm = model.gradient_norm();
    trial.checksum = model.checksum();
  }
  model.run(3);
  trial.loss = model.loss();
  if (!training) trial.checksum = model.checksum();
  trial.seconds = model.replay_seconds();
  return trial;
}

class VariantSearch {
 public:
  VariantSearch(Device& device, Nvml& nvml, const Graph& graph, const LoadOptions& options)
      : device_(device),
        nvml_(nvml),
        graph_(graph),
        arithmetic_(arithmetic_of(graph.settings.precision)),
        inspect_(options.inspect),
        tuner_(std::make_shared<Tuner>(device, arithmetic_.type, options.choices)) {
    const Precision precision = graph.settings.precision;
    if (!is_quantised(precision)) return;
    graph_.settings.precision = Precision::bf16;
    quantisation_ = {precision, calibrate(device, graph_, precision, tuner_)};
  }

  std::unique_ptr<GpuModel> load_fastest() {
    if (const char* forced = std::getenv(variants_variable); forced && *forced)
      return load(parse_variants(forced));
    if (!tuner_->variants().empty()) return load(parse_variants(tuner_->variants()));

    std::unique_ptr<GpuModel> model = load({});
    const Variants applicable = model->lowering().applicable_variants();
    if (applicable.empty()) return model;
    plain_ = run_trial(*model, graph_.settings.training());
    best_seconds_ = plain_.seconds;
    model.reset();

    std::set<Variants> tried{{}};
    for (Variants variants : search_order()) {
      if (!std::ranges::any_of(variants, [&](Variant each) { return applicable.contains(each); })) continue;
      variants.insert(best_.begin(), best_.end());
      std::erase_if(variants, [&](Variant each) { return !applicable.contains(each); });
      if (tried.insert(variants).second) attempt(variants);
    }
    tuner_->keep_variants(text_of(best_));
    model = load(best_);
    for (const std::string& note : notes_) model->note(note);
    return model;
  }

 private:
  /// The tuner is shared, so a problem that several variants have is tuned once.
  std::unique_ptr<GpuModel> load(const Variants& variants) const {
    return std::make_unique<GpuModel>(device_, nvml_, graph_,
                                      LoweringOptions{tuner_, variants, inspect_, quantisation_});
  }

  void attempt(const Variants& variants) {
    try {
      const std::unique_ptr<GpuModel> model = load(variants);
      const Variants& used = model->lowering().used_variants();
      const Trial trial = run_trial(*model, graph_.settings.training());
      if (!trial.agrees_with(plain_, arithmetic_.variant_tolerance)) {
        notes_.push_back(fmt::format("the variant {} was dropped, as its results differ", text_of(used)));
      } else if (trial.seconds < winning_ratio * best_seconds_) {
        best_ = used;
        best_seconds_ = trial.seconds;
      }
    } catch (const CaseError& error) {
      // A library may refuse a variant, or it may not fit. After a device fault, however, nothing can run.
      if (cudaStreamSynchronize(device_.stream) == cudaSuccess) return;
      throw CaseError(Status::failed, fmt::format("the variant {} failed: {}; {}=none runs without variants",
                                                  text_of(variants), error.what(), variants_variable));
    }
  }

  Device& device_;
  Nvml& nvml_;
  Graph graph_;
  Arithmetic arithmetic_;
  std::optional<Quantisation> quantisation_;
  bool inspect_;
  std::shared_ptr<Tuner> tuner_;
  Trial plain_;
  Variants best_;
  double best_seconds_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace

std::unique_ptr<GpuModel> load_fastest(Device& device, Nvml& nvml, const Graph& graph,
                                       const LoadOptions& options) {
  return VariantSearch(device, nvml, graph, options).load_fastest();
}

}  // namespace dnnsweep::cudnn
