#include "backends/worker/json.hpp"

#include <cmath>
#include <limits>

namespace dnnsweep {
namespace {

struct Writer {
  Json& json;
  void operator()(const char* name, const auto& field, FieldRule = {}) const { json[name] = field; }
};

struct Reader {
  const Json& json;

  template <class Field>
  void operator()(const char* name, Field& field, FieldRule = {}) const {
    if (const auto found = json.find(name); found != json.end() && !found->is_null()) found->get_to(field);
  }
  template <class Field>
  void operator()(const char* name, std::optional<Field>& field, FieldRule = {}) const {
    const auto found = json.find(name);
    if (found == json.end() || found->is_null()) return;
    if (std::is_integral_v<Field> && std::abs(found->get<double>()) >= 0x1p63) {
      throw std::runtime_error(std::string(name) + " does not fit a 64-bit integer");
    }
    field = found->get<Field>();
  }
};

template <std::size_t index = 0>
Op op_named(std::string_view name) {
  if constexpr (index == std::variant_size_v<Op>) {
    throw CaseError(Status::unsupported, "this backend has no op called " + std::string(name));
  } else {
    using Candidate = std::variant_alternative_t<index, Op>;
    return name == Candidate::name ? Op(Candidate{}) : op_named<index + 1>(name);
  }
}

}  // namespace

#define FIELD(field) visit(#field, value.field)
#define MEMBER(part, field) visit(#field, value.part.field)
#define FIELDS(Type, ...)                          \
  void to_json(Json& json, const Type& value) {    \
    const Writer visit{json};                      \
    __VA_ARGS__;                                   \
  }                                                \
  /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
  void from_json(const Json& json, Type& value) {  \
    const Reader visit{json};                      \
    __VA_ARGS__;                                   \
  }

FIELDS(Fill, FIELD(stream), FIELD(offset), FIELD(scale), FIELD(classes), FIELD(first), FIELD(row_gap),
       FIELD(rounded))
FIELDS(Tensor, FIELD(name), FIELD(role), FIELD(shape), FIELD(fill))
FIELDS(Placement, FIELD(threads), FIELD(cores), FIELD(device), FIELD(ranks))
FIELDS(RankSetup, FIELD(rank), FIELD(ranks), FIELD(placement), FIELD(host), FIELD(descriptor),
       FIELD(rendezvous))
FIELDS(PrecisionSupport, FIELD(support), FIELD(note))
FIELDS(Description, FIELD(unavailable), FIELD(device), FIELD(cpu), FIELD(isa), FIELD(library), FIELD(driver),
       FIELD(memory_bytes), FIELD(environment), FIELD(reusable), FIELD(simulated), FIELD(device_id),
       FIELD(library_path), FIELD(features), FIELD(precisions), FIELD(device_count), FIELD(shards),
       FIELD(ranks_unavailable), FIELD(unquantised), FIELD(mock_clock))
FIELDS(LoadOptions, FIELD(host_memory_bytes), FIELD(inspect), FIELD(choices), FIELD(known_choices),
       FIELD(tune))
FIELDS(Loaded, FIELD(memory_bytes), FIELD(kernels), FIELD(notes), FIELD(choices), FIELD(collectives),
       FIELD(new_choices), FIELD(params), FIELD(step_flops))
FIELDS(ModelSource, FIELD(model), FIELD(path), FIELD(text), FIELD(function), FIELD(args), FIELD(batch),
       FIELD(layers), FIELD(length), FIELD(image))
FIELDS(Sample, FIELD(seconds), MEMBER(sensors, clock_mhz), MEMBER(sensors, memory_clock_mhz),
       MEMBER(sensors, throttling), MEMBER(sensors, joules))
FIELDS(KernelTime, FIELD(node), FIELD(direction), FIELD(kernel), FIELD(seconds), FIELD(bytes),
       FIELD(benchdnn))
FIELDS(Ceilings, FIELD(flops_per_s), FIELD(bytes_per_s))
FIELDS(Graph, MEMBER(settings, mode), MEMBER(settings, precision), MEMBER(settings, optimizer),
       MEMBER(settings, learning_rate), MEMBER(settings, seed), MEMBER(settings, ranks),
       MEMBER(settings, feed), FIELD(tensors), FIELD(nodes), FIELD(loss_scale), FIELD(batch_axis))

void to_json(Json& json, const Node& value) {
  json = {{"op", op_name(value.op)}, {"output", value.output}, {"prefill", value.prefill}};
  std::visit([&](const auto& op) { op.fields(op, Writer{json}); }, value.op);
}

void from_json(const Json& json, Node& value) {
  value = {op_named(json.at("op").get<std::string>()), json.at("output").get<TensorId>(),
           json.value("prefill", false)};
  std::visit([&](auto& op) { op.fields(op, Reader{json}); }, value.op);
}

std::string to_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

double number_or_nan(const Json& json) {
  return json.is_null() ? std::numeric_limits<double>::quiet_NaN() : json.get<double>();
}

}  // namespace dnnsweep
