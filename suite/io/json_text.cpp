#include "suite/io/json_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_values = 250'000;

/// The library's own parser with a callback takes quadratic time for a list of objects.
class ListParser : public Json::json_sax_t {
 public:
  ListParser(const std::string& name, std::size_t max_depth, const TakeEntry& take, Json& document)
      : name_(name), max_depth_(max_depth), take_(take), document_(document) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }  // JSON text has none
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& key) override {
    if (open_.size() == 1 && open_.back().value.contains(key))
      refuse(fmt::format("the key {} is given twice", in_quotes(key)));
    open_.back().key = std::move(key);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    throw Json::exception(error);
  }

 private:
  struct Container {
    Json value;
    std::string key = {};    // of an object's next value
    std::size_t values = 0;  // in it, at any depth
  };

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("{}: {}", name_, cause));
  }

  bool open(Json empty) {
    if (open_.size() == max_depth_) refuse(fmt::format("nested over the limit of {} levels", max_depth_));
    open_.push_back({std::move(empty)});
    return true;
  }

  bool close() {
    Container last = std::move(open_.back());
    open_.pop_back();
    values_ -= last.values;
    return add(std::move(last.value), 1 + last.values);
  }

  bool add(Json value, std::size_t values = 1) {
    if (open_.empty()) {
      document_ = std::move(value);
      return true;
    }
    Container& parent = open_.back();
    const bool is_entry = open_.size() == 2 && open_[0].value.is_object() && parent.value.is_array();
    if (is_entry && take_(open_[0].key, value)) return true;
    parent.values += values;
    values_ += values;
    if (values_ > max_values) {
      refuse(fmt::format("{} is over the limit of {}",
                         open_[0].value.is_object() ? "a part of " + in_quotes(open_[0].key) : "the list",
                         counted(max_values, "value")));
    }
    if (parent.value.is_array()) {
      parent.value.push_back(std::move(value));
    } else {
      parent.value[parent.key] = std::move(value);
    }
    return true;
  }

  const std::string& name_;
  std::size_t max_depth_;
  const TakeEntry& take_;
  Json& document_;
  std::vector<Container> open_;
  std::size_t values_ = 0;  // in all of open_
};

}  // namespace

std::string quote_non_finite(std::string_view text) {
  constexpr std::array<std::string_view, 3> words{"NaN", "Infinity", "-Infinity"};
  std::string json;
  json.reserve(text.size());
  std::size_t copied = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char each = text[at];
    if (each == '\\') ++at;
    if (each == '"') in_string = !in_string;
    if (in_string || (each != 'N' && each != 'I' && each != '-')) continue;
    const auto* word =
        std::ranges::find_if(words, [&](auto one) { return text.substr(at).starts_with(one); });
    if (word == words.end()) continue;
    json.append(text.substr(copied, at - copied)).append("\"").append(*word).append("\"");
    copied = at + word->size();
    at = copied - 1;
  }
  json.append(text.substr(copied));
  return json;
}

Json parse_json_lists(const std::string& name, std::string_view text, std::size_t max_depth,
                      const TakeEntry& take) {
  Json document;
  ListParser parser(name, max_depth, take, document);
  Json::sax_parse(text, &parser);
  return document;
}

std::string json_error_cause(const std::exception& error) {
  constexpr std::size_t max_bytes = 300;
  const std::string_view text = error.what();
  return one_line(text.substr(text.starts_with("[json.") ? text.find("] ") + 2 : 0, max_bytes));
}

}  // namespace dnnsweep
