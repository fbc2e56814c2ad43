#include "suite/sweep/graph_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_map>

#include "backends/worker/json.hpp"
#include "models/case.hpp"
#include "models/graph/batch.hpp"
#include "models/graph/validation.hpp"
#include "models/user_graph.hpp"
#include "suite/io/json_text.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/sweep/axis.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t max_bytes = 64'000'000;
constexpr std::size_t max_depth = 8;
constexpr std::size_t max_name_bytes = 200;

/// The fields of a graph that are keys of a case.
constexpr std::array settings_keys{Key::mode, Key::precision, Key::optimizer, Key::learning_rate,
                                   Key::seed, Key::ranks,     Key::feed};

std::string shown(const Json& value) {
  return in_quotes(value.is_string() ? value.get<std::string>() : to_line(value));
}

/// A parsed file. The entries of its two lists are kept as text, which takes a tenth of the memory.
struct Document {
  Json fields;  // in which those lists are empty
  std::map<std::string, std::vector<std::string>> lists{{"tensors", {}}, {"nodes", {}}};
};

Document parse_document(const std::filesystem::path& path) {
  Document document;
  const auto take = [&](const std::string& name, const Json& entry) {
    const auto list = document.lists.find(name);
    if (list == document.lists.end()) return false;
    if (list->second.size() == max_tensors)
      throw ModelError(fmt::format("it is over the limit of {} {}", fmt::group_digits(max_tensors), name));
    list->second.push_back(to_line(entry));
    return true;
  };
  try {
    document.fields = parse_json_lists(path.string(), read_text(path, max_bytes), max_depth, take);
  } catch (const Json::exception& error) {
    throw ModelError("it is not JSON: " + json_error_cause(error));
  }
  if (document.fields.is_object()) document.fields.erase("printed");  // see mark_as_printed()
  return document;
}

/// The protocol ignores unknown fields and converts numbers, which would hide a mistake in a file. So each
/// field is read alone, and must be written back as it was given.
template <class Part>
void check_fields(const Json& given, const Json& required) {
  const Json known = required.get<Part>();
  for (const auto& [name, value] : given.items()) {
    if (!known.contains(name)) {
      std::vector<std::string_view> names;
      for (const auto& field : known.items()) names.emplace_back(field.key());
      throw ModelError(
          fmt::format("unknown field {}; the fields are {}", in_quotes(name), fmt::join(names, ", ")));
    }
    if (value.is_null() || (name == "fill" && value.is_object())) continue;
    Json alone = required;
    alone[name] = value;
    try {
      if (Json(alone.get<Part>())[name] != value) throw ModelError("it takes integers within their range");
    } catch (const std::exception& error) {
      throw ModelError(fmt::format("{} cannot be {}: {}", name, shown(value), json_error_cause(error)));
    }
  }
}

template <class Part>
Part read_strictly(const Json& given, const Json& required = Json::object()) {
  if (!given.is_object()) throw ModelError("expected an object, not " + shown(given));
  try {
    Part part = given.get<Part>();
    const Json written = part;
    if (written.size() == given.size() && written == given) return part;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next line names the field
  }
  check_fields<Part>(given, required);
  return given.get<Part>();
}

class GraphReader {
 public:
  Graph read(const Document& document) {
    if (!document.fields.is_object()) throw ModelError("expected an object with tensors and nodes");
    for (const char* name : {"tensors", "nodes"}) {
      if (!document.fields.value(name, Json()).is_array())
        throw ModelError(fmt::format("it needs a list called {}", name));
    }
    graph_ = read_strictly<Graph>(document.fields);
    const std::vector<std::string>& tensors = document.lists.at("tensors");
    const std::vector<std::string>& nodes = document.lists.at("nodes");
    std::size_t index = 0;
    const char* kind = "tensor";
    try {
      for (; index < tensors.size(); ++index) add_tensor(read_tensor(Json::parse(tensors[index])));
      kind = "node";
      for (index = 0; index < nodes.size(); ++index)
        graph_.nodes.push_back(read_node(Json::parse(nodes[index])));
    } catch (const std::exception& error) {
      throw ModelError(fmt::format("{} {}: {}", kind, index, json_error_cause(error)));
    }
    return std::move(graph_);
  }

 private:
  static Tensor read_tensor(const Json& given) {
    auto tensor = read_strictly<Tensor>(given);
    if (given.contains("fill") && !given["fill"].is_null()) {
      read_strictly<Fill>(given["fill"]);
    } else if (tensor.role != Role::activation) {
      throw ModelError("it needs a fill, as only an activation is not seeded");
    }
    return tensor;
  }

  int add_tensor(Tensor tensor) {
    const auto index = static_cast<int>(graph_.tensors.size());
    if (tensor.name.size() > max_name_bytes)
      throw ModelError(fmt::format("a name may have {} bytes", max_name_bytes));
    if (tensor.shape.size() > max_axes)
      throw ModelError(fmt::format("a shape may have {} axes, not {}", max_axes, tensor.shape.size()));
    tensor.name = tensor.name.empty() ? fmt::format("tensor_{}", index) : one_line(tensor.name);
    indices_[tensor.name].push_back(index);
    graph_.tensors.push_back(std::move(tensor));
    return index;
  }

  /// A tensor may be given by its name. An output with a new name is added as an activation.
  void resolve(std::string_view field, Json& value) {
    if (value.is_array()) {
      for (Json& each : value) resolve(field, each);
    }
    if (!value.is_string()) return;
    const std::string name = value;
    const auto found = indices_.find(name);
    if (found == indices_.end() && field == "output") {
      value = add_tensor({.name = name, .shape = {}});
    } else if (found == indices_.end() || found->second.size() > 1) {
      throw ModelError(fmt::format("{} is {}, which is the name of {}", field, in_quotes(name),
                                   found == indices_.end() ? "no tensor so far" : "several tensors"));
    } else {
      value = found->second.front();
    }
  }

  Node read_node(Json given) {
    if (!given.is_object() || !given["op"].is_string()) throw ModelError("it needs an op");
    const Json required{{"op", given["op"]}, {"output", 0}};
    Node blank;
    try {
      required.get_to(blank);
    } catch (const CaseError&) {
      throw ModelError("there is no op called " + shown(given["op"]));
    }
    const auto visit = [&]<class Field>(const char* name, const Field& /*field*/, FieldRule = {}) {
      constexpr bool needed = std::is_same_v<Field, TensorId> || std::is_same_v<Field, std::vector<TensorId>>;
      if (needed && given[name].is_null())
        throw ModelError(fmt::format("{} needs {}", op_name(blank.op), name));
      if (needed || std::is_same_v<Field, std::optional<TensorId>>) resolve(name, given[name]);
    };
    std::visit([&](const auto& op) { op.fields(op, visit); }, blank.op);
    visit("output", blank.output);
    return read_strictly<Node>(given, required);
  }

  Graph graph_;
  std::unordered_map<std::string, std::vector<int>> indices_;  // by name
};

/// It leaves out the keys of a case, which the id has anyway.
std::int64_t digest_of(Document document) {
  Json& fields = document.fields;
  const std::string mode = fields.value("mode", Json()).is_string() ? fields["mode"] : "";
  for (const Key key : settings_keys) fields.erase(name_of(key));
  fields.erase("loss_scale");
  // What to_line() gives for the whole document.
  std::string text = mode == "prefill" || mode == "decode" ? mode : "";
  char opening = '{';
  for (const auto& [name, value] : fields.items()) {
    text += fmt::format("{}\"{}\":", std::exchange(opening, ','), name);
    text += value.is_array() ? fmt::format("[{}]", fmt::join(document.lists.at(name), ",")) : to_line(value);
  }
  text += '}';
  return numeric_digest(text);
}

std::map<Key, Value> settings_of(const Graph& graph) {
  const Settings& settings = graph.settings;
  std::map<Key, Value> keys{{Key::batch, batch_of(graph)},
                            {Key::mode, name_of(settings.mode)},
                            {Key::precision, name_of(settings.precision)},
                            {Key::optimizer, name_of(settings.optimizer)},
                            {Key::learning_rate, settings.learning_rate},
                            {Key::seed, settings.seed},
                            {Key::ranks, settings.ranks},
                            {Key::feed, name_of(settings.feed)}};
  for (auto& [key, value] : keys) value = checked_value(key_info(key), value);
  if (const std::string why = why_unusable_rate(settings.learning_rate); !why.empty()) throw ModelError(why);
  return keys;
}

/// `first` are the fields that open the line.
std::string line_of(const Json& object, std::initializer_list<const char*> first) {
  nlohmann::ordered_json ordered;
  for (const char* name : first) ordered[name] = object.at(name);
  for (const auto& [name, value] : object.items()) ordered[name] = value;
  return ordered.dump();
}

}  // namespace

std::int64_t numeric_digest(std::string_view text) {
  return 1 + std::stoll(digest(digest(text)).substr(0, 12), nullptr, 16);
}

std::string format_graph(const Graph& graph) {
  Json document = graph;
  std::vector<std::string> tensors, nodes;
  for (const Json& tensor : document["tensors"])
    tensors.push_back(line_of(tensor, {"name", "role", "shape"}));
  for (const Json& node : document["nodes"]) nodes.push_back(line_of(node, {"op", "output"}));
  std::string text = "{\n";
  for (const auto& [name, value] : document.items()) {
    if (!value.is_array()) text += fmt::format("  \"{}\": {},\n", name, value.dump());
  }
  return fmt::format("{}  \"tensors\": [\n    {}\n  ],\n  \"nodes\": [\n    {}\n  ]\n}}\n", text,
                     fmt::join(tensors, ",\n    "), fmt::join(nodes, ",\n    "));
}

PublishedShape load_graph_file(const std::filesystem::path& path) {
  Document document = parse_document(path);
  Graph graph = GraphReader().read(document);
  const std::int64_t ranks =
      std::exchange(graph.settings.ranks, 1);  // they must fit the case's batch, not the file's
  validate(graph);
  graph.settings.ranks = ranks;
  const std::int64_t number = digest_of(std::move(document));
  PublishedShape shape{.keys = {{Key::model, std::string_view("graph")}, {Key::digest, number}},
                       .fallbacks = settings_of(graph)};
  add_user_graph(number, std::move(graph), path);
  return shape;
}

}  // namespace dnnsweep
