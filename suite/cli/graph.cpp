// The `graph` command: prints a model's graph.
#include "models/family.hpp"
#include "models/user_source.hpp"
#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/results/destination.hpp"
#include "suite/sweep/graph_file.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep graph --case resnet50/batch=8/infer -o mine.json

Edit the file, and measure it with a sweep of {model: graph, file: mine.json}.)";

void print_graph(const std::string& id, const std::string& output, bool overwrite) {
  if (has_source(parse_case_id(id)))
    throw InputError("--case: PyTorch builds this model, so it has no graph");
  const Case spec = parse_case(id);
  if (spec.requests_max_batch()) throw InputError("--case: a graph needs a number as its batch");
  const std::string graph = format_graph(build_graph(spec));
  check_destination(output, Output::graph, {.overwrite = overwrite, .text = graph});
  warn_of_extension(output, "JSON");
  write_output(output, mark_as_printed(graph), warn);
}

}  // namespace

void add_graph(CLI::App& app, Exit& /*exit*/) {
  const auto id = std::make_shared<std::string>();
  const auto output = std::make_shared<std::string>();
  const auto overwrite = std::make_shared<bool>();
  CLI::App& command =
      add_command(app, "graph", "Print a model's graph as JSON, to read or to edit", examples);
  add_value(command, "--case", "ID", *id, "The case")->required();
  add_value(command, "-o,--output", "FILE", *output, "The graph (default: standard output)");
  add_overwrite(command, *overwrite);
  command.callback([=] { print_graph(*id, *output, *overwrite); });
}

}  // namespace dnnsweep
