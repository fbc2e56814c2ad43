// The shape of a published model, from its Hugging Face config.json.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "models/keys.hpp"

namespace dnnsweep {

/// Above `max`, the published model is no longer the one that is built here.
struct KeyLimit {
  Key key;
  std::int64_t max;
  std::string reason;
  std::int64_t first_layer = 0;  // from 0; a model that ends before this layer has no such limit
};

struct PublishedShape {
  /// `model`, and each hyperparameter that the file decides. An unset Value stands for the default.
  std::map<Key, Value> keys;
  std::vector<KeyLimit> limits = {};
  /// Values for the keys that the config does not give at all.
  std::map<Key, Value> fallbacks = {};
  /// What the user should know of a model that is measured only in part.
  std::string note = {};

  std::string_view model() const { return std::get<std::string_view>(keys.at(Key::model)); }
};

/// Ignores the fields that do not affect the shape. Throws ModelError, naming the field, for a bad value or a
/// model that cannot be expressed.
PublishedShape read_config_json(std::string_view text);

}  // namespace dnnsweep
