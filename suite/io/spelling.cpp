#include "suite/io/spelling.hpp"

#include <array>
#include <span>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

struct Synonym {
  std::string_view written;  // as letters_of() gives it
  std::string_view meant;
};

constexpr auto key_synonyms = std::to_array<Synonym>({
    {"backend", "backends"},
    {"batchperrank", "batch_per_rank"},
    {"batchsize", "batch"},
    {"dtype", "precision"},
    {"embeddingsize", "embedding"},
    {"headdim", "head_size"},
    {"imagesize", "image"},
    {"learningrate", "learning_rate"},
    {"lr", "learning_rate"},
    {"optimiser", "optimizer"},
    {"sampleseed", "sample_seed"},
    {"sampletime", "sample_time"},
    {"vocabsize", "vocab"},
    {"warmup", "warmup"},
});

constexpr auto choice_synonyms = std::to_array<Synonym>({
    {"bfloat16", "bf16"},
    {"decoding", "decode"},
    {"e4m3", "fp8"},
    {"f16", "fp16"},
    {"f32", "fp32"},
    {"float16", "fp16"},
    {"float32", "fp32"},
    {"float8", "fp8"},
    {"half", "fp16"},
    {"inference", "infer"},
    {"tensorfloat32", "tf32"},
    {"training", "train"},
});

std::string letters_of(std::string_view text) {
  std::string letters = snake_case(text);
  std::erase(letters, '_');
  return letters;
}

std::optional<std::string_view> meaning_of(std::string_view letters, std::span<const Synonym> synonyms) {
  for (const auto& [written, meant] : synonyms) {
    if (written == letters) return meant;
  }
  return std::nullopt;
}

}  // namespace

std::string canonical_key(std::string_view written) {
  const auto meant = written.starts_with('_') ? std::nullopt : meaning_of(letters_of(written), key_synonyms);
  return meant ? std::string(*meant) : snake_case(written);
}

std::optional<std::string_view> canonical_choice(const ValueType& type, std::string_view written) {
  if (!type.choices) return std::nullopt;
  const std::string letters = letters_of(written);
  if (type.kind == ValueType::Kind::boolean) return canonical_boolean(letters);
  const std::string_view meant = meaning_of(letters, choice_synonyms).value_or(letters);
  for (const std::string_view choice : type.choices()) {
    if (letters_of(choice) == meant) return choice;
  }
  return std::nullopt;
}

}  // namespace dnnsweep
