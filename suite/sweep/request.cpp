#include "suite/sweep/request.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "models/buildable.hpp"
#include "models/labels.hpp"
#include "models/user_source.hpp"
#include "suite/io/add_once.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/timestamp.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

/// A suggestion for the first part of an id that is neither a key nor a value of one.
std::string suggestion_for_id(std::string_view id) {
  std::vector<std::string_view> keys;
  std::vector<std::string_view> values;
  for (const Key key : all_keys) {
    keys.push_back(name_of(key));
    values.insert(values.end(), choices(key).begin(), choices(key).end());
  }
  for (const std::string_view part : split(id, '/')) {
    const std::string_view word = part.substr(0, part.find('='));
    const auto& known = word == part ? values : keys;
    if (std::ranges::count(known, word) == 0) return suggestion(word, known);
  }
  return "";
}

/// A case of the config has its name, and may be given by its label.
Case find_case(const std::string& text, std::span<const Case> of_config) {
  for (const Case& spec : of_config) {
    const bool may_be = !spec.name.empty() && trimmed(text).starts_with(spec.name.str());
    if (may_be && (label_of(spec) == trimmed(text) || full_label_of(spec) == trimmed(text))) return spec;
  }
  const Case spec = parse_case(text);
  const auto found = std::ranges::find(of_config, spec);
  return found == of_config.end() ? spec : *found;
}

std::vector<Case> parse_cases(const std::vector<std::string>& ids, std::span<const Case> of_config) {
  std::vector<Case> cases;
  for (const std::string& id : ids) {
    add_once(cases, find_case(id, of_config));
  }
  return cases;
}

}  // namespace

void PlatformRequest::apply_to(Config& config) const {
  if (!backends.empty()) config.backends = backends;
  if (!threads.empty()) config.threads = threads;
  if (!device.empty()) config.device = device;
  config.each_device = each_device;
  config.launcher = launcher;
  if (hosts > 1 && launcher.empty())
    throw InputError("--hosts needs --launcher, which starts the ranks on them");
  if (hosts > 0) config.hosts = hosts;
}

Case parse_case_id(const std::string& id) {
  try {
    return Case::from_id(trimmed(id));
  } catch (const ModelError& error) {
    throw InputError(fmt::format("--case {}: {}{}", id, error.what(), suggestion_for_id(trimmed(id))));
  }
}

Case parse_case(const std::string& id) {
  const Case spec = parse_case_id(id);
  if (const std::string cause = build_error(spec); !cause.empty())
    throw InputError(fmt::format("--case {}: {}", id, cause));
  return spec;
}

Config requested_config(const SweepRequest& request) {
  const std::string source = request.config.empty() ? "default" : request.config;
  Config config = load_config(source, request.overrides);
  request.platforms.apply_to(config);
  if (!request.case_ids.empty()) {
    if (!request.overrides.empty() && config.cases != load_config(source).cases) {
      throw InputError("--set cannot change a case that --case names; change the id instead");
    }
    config.cases = parse_cases(request.case_ids, config.cases);
    config.notes.clear();
    if (request.config.empty()) config.name = "case";
  }
  config.needs_torch = std::ranges::any_of(config.cases, has_source);
  config.needs_native = !config.needs_torch || !std::ranges::all_of(config.cases, has_source);
  return config;
}

std::vector<std::string> input_files(const SweepRequest& request, const Config& config) {
  std::vector<std::string> files{request.config.empty() ? "default" : request.config};
  for (const auto& [written, path] : config.shape_files) files.push_back(path);
  for (const auto* backends : {&request.platforms.backends, &config.backends}) {
    for (const std::string& backend : *backends) {
      const std::size_t equals = backend.find('=');
      if (equals != std::string::npos) files.push_back(backend.substr(equals + 1));
    }
  }
  return files;
}

std::string join_tags(const std::vector<std::string>& tags) {
  std::set<std::string> keys;
  for (const std::string& tag : tags) {
    const auto equals = tag.find('=');
    if (equals == 0 || equals == std::string::npos || tag.find(';') != std::string::npos ||
        tag != one_line(tag)) {
      throw InputError(
          fmt::format("--tag takes KEY=VALUE on one line and without ';', not {}", in_quotes(tag)));
    }
    if (!keys.insert(tag.substr(0, equals)).second) {
      throw InputError(fmt::format("--tag {} is given twice", tag.substr(0, equals)));
    }
  }
  return fmt::to_string(fmt::join(tags, ";"));
}

std::filesystem::path new_results_path(std::string sweep_name) {
  const std::filesystem::path folder = "results";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  std::ranges::replace_if(sweep_name, [](unsigned char c) { return !std::isalnum(c) && c != '_'; }, '-');
  const std::string stem = fmt::format("{:.80}-{}", sweep_name, utc_now("%Y%m%d-%H%M%S"));
  for (int attempt = 1; !error; ++attempt) {
    std::filesystem::path path =
        folder / (attempt == 1 ? stem + ".csv" : fmt::format("{}-{}.csv", stem, attempt));
    if (std::FILE* created = std::fopen(path.c_str(), "wx")) {
      std::fclose(created);
      return path;
    }
    if (errno != EEXIST) error.assign(errno, std::generic_category());
  }
  throw InputError(fmt::format("cannot make a file in results/: {}; name one with -o", error.message()));
}

}  // namespace dnnsweep
