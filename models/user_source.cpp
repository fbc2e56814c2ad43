#include "models/user_source.hpp"

#include <fmt/format.h>

#include <map>

#include "models/family.hpp"

namespace dnnsweep {
namespace {

std::map<std::int64_t, ModelSource> sources;
std::map<std::string, std::string> json_of_args;

const ModelSource* find_source(const Case& spec) {
  const auto found = sources.find(spec[Key::digest]);
  return found != sources.end() && found->second.model == spec.model() ? &found->second : nullptr;
}

void build(Builder& builder, const Case& spec) {
  if (!is_source_added(spec)) {
    throw ModelError(fmt::format("no {} has the digest {}{}; give the config that names its file with `from`",
                                 spec.model(), spec[Key::digest],
                                 find_source(spec) ? " with these args" : ""));
  }
  ModelSource source = *find_source(spec);
  if (spec.has(Key::args)) source.args = json_of_args.at(to_text(spec.get(Key::args)));
  source.batch = spec[Key::batch];
  source.layers = spec[Key::layers];
  source.length = spec[Key::length];
  source.image = spec[Key::image];
  Graph graph;
  graph.source = std::move(source);
  builder.adopt(std::move(graph));
}

Hyperparameter optional(Key key, std::string_view meaning) {
  return {.key = key, .meaning = meaning, .optional = true};
}

}  // namespace

bool has_source(const Case& spec) { return family_of(spec).build == build; }

const ModelSource& add_source(std::int64_t digest, const ModelSource& source) {
  return sources.try_emplace(digest, source).first->second;
}

void add_source_args(std::string_view text, std::string json) { json_of_args.emplace(text, std::move(json)); }

bool is_source_added(const Case& spec) {
  return find_source(spec) && (!spec.has(Key::args) || json_of_args.contains(to_text(spec.get(Key::args))));
}

std::string file_of_source(const Case& spec) {
  const ModelSource* source = find_source(spec);
  if (!source) return {};
  return source->function.empty() ? source->path : source->path + ':' + source->function;
}

Family hf_family() {
  return {.name = "hf",
          .summary = "A Hugging Face config.json, built by the transformers library on PyTorch",
          .hyperparameters = {optional(Key::layers, "keep only the first layers (default all)"),
                              optional(Key::image, "side of an image model's input (default the file's)"),
                              optional(Key::length, "tokens in a sequence, for a model of text"),
                              {Key::digest, "of the file's content; set by `from: PATH`"}},
          .build = build,
          .decodes = true};
}

Family module_family() {
  return {.name = "module",
          .summary = "Your own PyTorch module, from a function in a Python file",
          .hyperparameters = {{Key::digest,
                               "of the file and the function's name; set by `from: FILE.py:FUNCTION`"},
                              optional(Key::args, "the function's keyword arguments, as {NAME: VALUES}")},
          .build = build};
}

}  // namespace dnnsweep
