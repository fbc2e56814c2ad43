// The fields of a config.json, checked as they are read. Each error is a ModelError that names the field.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>

#include "models/keys.hpp"

namespace dnnsweep {

inline std::string as_written(const nlohmann::json& value) {
  return value.is_primitive() ? fmt::format("{:.60}", value.dump()) : fmt::format("an {}", value.type_name());
}

class ConfigFields {
 public:
  using Json = nlohmann::json;

  explicit ConfigFields(std::string_view text) {
    try {
      document_ = std::make_shared<const Json>(Json::parse(text));
      object_ = document_.get();
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();  // "[the exception's id] its cause"
      throw ModelError(fmt::format("not JSON: {:.200}", message.substr(message.find(' ') + 1)));
    }
    if (!object_->is_object()) throw ModelError("it must be a JSON object, as a model's config.json is");
  }

  /// The object in a field, if there is one.
  std::optional<ConfigFields> section(const char* name) const {
    const Json* value = find(name);
    if (!value) return std::nullopt;
    if (!value->is_object()) throw ModelError(fmt::format("{} must be an object, not {}", name, shown(name)));
    return ConfigFields(document_, *value);
  }

  /// Null where the field is absent or null.
  const Json* find(const char* name) const {
    const auto found = object_->find(name);
    return found == object_->end() || found->is_null() ? nullptr : &*found;
  }

  /// A field that is present, as it is written.
  std::string shown(const char* name) const { return as_written(object_->at(name)); }

  /// Null where the field is absent or null.
  const Json* list(const char* name) const {
    const Json* value = find(name);
    if (value && !value->is_array())
      throw ModelError(fmt::format("{} must be a list, not {}", name, shown(name)));
    return value;
  }

  Value size_or(const char* name, const Value& if_absent, std::int64_t min = 1) const {
    const Json* value = find(name);
    if (!value) return object_->contains(name) ? Value() : if_absent;
    constexpr std::int64_t max = ValueType::size().max;
    const double number = value->is_number() ? value->get<double>() : -1;
    if (number < min || number > max || number != std::floor(number))
      throw ModelError(
          fmt::format("{} must be an integer from {} to {}, not {}", name, min, max, shown(name)));
    return static_cast<std::int64_t>(number);
  }

  /// Throws where size_or() gives no value.
  std::int64_t size(const char* name, const Value& if_absent = {}, std::int64_t min = 1) const {
    const Value value = size_or(name, if_absent, min);
    if (value.index() == 0) throw ModelError(fmt::format("it has no {}", name));
    return std::get<std::int64_t>(value);
  }

  /// Empty where the field holds no text.
  std::string text(const char* name) const {
    const Json* value = find(name);
    return value && value->is_string() ? value->get<std::string>() : "";
  }

  /// Whether the field has a value that is neither an empty list or object nor a number up to `most`.
  bool exceeds(const char* name, double most) const {
    const Json* value = find(name);
    return value && (value->is_number() ? value->get<double>() > most : !value->empty() && *value != false);
  }

  bool flag(const char* name, bool if_absent = false) const {
    const Json* value = find(name);
    if (value && !value->is_boolean())
      throw ModelError(fmt::format("{} must be true or false, not {}", name, shown(name)));
    return value ? value->get<bool>() : if_absent;
  }

 private:
  ConfigFields(std::shared_ptr<const Json> document, const Json& object)
      : document_(std::move(document)), object_(&object) {}

  std::shared_ptr<const Json> document_;
  const Json* object_ = nullptr;  // within the document
};

}  // namespace dnnsweep
