#include "suite/io/spelling.hpp"

#include <map>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

/// From a spelling, as letters_of() gives it, to what it means.
using Synonyms = std::map<std::string_view, std::string_view>;

const Synonyms key_synonyms{
    {"backend", "backends"},        {"batchperrank", "batch_per_rank"},
    {"batchsize", "batch"},         {"dtype", "precision"},
    {"embeddingsize", "embedding"}, {"headdim", "head_size"},
    {"imagesize", "image"},         {"learningrate", "learning_rate"},
    {"lr", "learning_rate"},        {"optimiser", "optimizer"},
    {"sampleseed", "sample_seed"},  {"sampletime", "sample_time"},
    {"vocabsize", "vocab"},         {"warmup", "warmup"},
};

const Synonyms choice_synonyms{
    {"bfloat16", "bf16"}, {"decoding", "decode"}, {"e4m3", "fp8"},           {"f16", "fp16"},
    {"f32", "fp32"},      {"float16", "fp16"},    {"float32", "fp32"},       {"float8", "fp8"},
    {"half", "fp16"},     {"inference", "infer"}, {"tensorfloat32", "tf32"}, {"training", "train"},
};

std::string letters_of(std::string_view text) {
  std::string letters = snake_case(text);
  std::erase(letters, '_');
  return letters;
}

}  // namespace

std::string canonical_key(std::string_view written) {
  const auto synonym = key_synonyms.find(letters_of(written));
  return synonym == key_synonyms.end() || written.starts_with('_') ? snake_case(written)
                                                                   : std::string(synonym->second);
}

std::optional<std::string_view> canonical_choice(const ValueType& type, std::string_view written) {
  if (!type.choices) return std::nullopt;
  const std::string letters = letters_of(written);
  if (type.kind == ValueType::Kind::boolean) return canonical_boolean(letters);
  const std::string_view meant =
      choice_synonyms.contains(letters) ? choice_synonyms.at(letters) : std::string_view(letters);
  for (const std::string_view choice : type.choices()) {
    if (letters_of(choice) == meant) return choice;
  }
  return std::nullopt;
}

}  // namespace dnnsweep
