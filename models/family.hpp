// The models. Each declares its hyperparameters once; config checks, ids and help text come from that.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/case.hpp"
#include "models/graph/builder.hpp"

namespace dnnsweep {

/// A default that follows from required keys.
struct DerivedDefault {
  std::string_view formula = {};
  std::int64_t (*value)(const Case& spec) = nullptr;  // 0 where the formula gives no integer
};

/// A model's use of a key from the table in keys.hpp.
struct Hyperparameter {
  Key key;
  std::string_view meaning;
  std::int64_t default_number = 0;  // 0: none
  DerivedDefault derived = {};
  /// A case has this key if, and only if, that one is above 0.
  std::optional<Key> only_with = {};
  bool optional = false;  // a case may lack it, although it has no default

  /// Whether a case of the model has the key.
  bool applies_to(const Case& spec) const { return !only_with || spec[*only_with] > 0; }
  /// Whether every case must give the key.
  bool required() const { return default_value().index() == 0 && !derived.value && !only_with && !optional; }
  /// Unset where the key is required or its default is derived. A boolean defaults to false, and a key
  /// whose default is in no id defaults to its first word or its least value.
  Value default_value() const;
  /// For `info`: the meaning, the choices and the default.
  std::string description() const;
  /// The error for a key that is given without its `only_with`.
  std::string why_inapplicable() const;
};

/// A condition on several keys. A sweep leaves out the cases that fail it, without building them. Building
/// such a case must throw ModelError, which gives the reason to the user.
struct Constraint {
  Key key;  // the key that is restricted by the others
  bool (*is_met)(const Case& spec);
};

struct Family {
  std::string_view name;
  std::string_view summary;
  std::vector<Hyperparameter> hyperparameters;
  void (*build)(Builder& builder, const Case& spec);
  std::vector<Constraint> constraints = {};
  bool real_world = false;  // one published model, not a family to sweep
  bool decodes = false;     // it has the modes prefill and decode

  /// Null if the key is not one of this model's hyperparameters.
  const Hyperparameter* find(Key key) const;
  bool takes(Key key) const { return !is_hyperparameter(key) || find(key) != nullptr; }
  bool constrains(Key key) const;
  bool supports(Mode mode) const { return decodes || (mode != Mode::prefill && mode != Mode::decode); }
};

std::span<const Family> families();
const Family& family_of(const Case& spec);

/// The case with its model's constant defaults filled in. Throws ModelError for a required key that is
/// missing or a key that the model does not take.
Case with_defaults(Case spec);
/// Fills in the derived defaults of a case that has the constant ones. One that is no integer stays unset.
/// Also unsets the keys that do not apply to the case.
void derive_defaults(Case& spec);
/// The case with all its defaults. Also throws for a key that stays unset or does not apply, and for a mode
/// that the model does not support.
Case complete(Case spec);

/// Throws ModelError where the hyperparameters give no model: a failed constraint, an image too small for the
/// pooling layers, or sizes that overflow.
Graph build_graph(const Case& spec);

// One file each.
Family fc_family();
Family cnn_family();
Family rnn_family();
Family transformer_family();
Family llama_family();
Family resnet50_family();
Family densenet121_family();
Family squeezenet_family();
Family mobilenet_family();
Family retinanet_family();
Family transformer_base_family();
Family graph_family();
Family hf_family();
Family module_family();

}  // namespace dnnsweep
