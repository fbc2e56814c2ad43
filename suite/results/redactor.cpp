#include "suite/results/redactor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <regex>

#include "suite/io/words.hpp"
#include "suite/results/column_table.hpp"

namespace dnnsweep {
namespace {

constexpr auto none = std::string_view::npos;

bool is_one_of(char letter, std::string_view letters) { return letters.find(letter) != none; }

/// std::regex recurses for each character, so a long text never matches.
bool matches(std::string_view text, const std::regex& pattern) {
  return text.size() <= 200 && std::regex_match(text.begin(), text.end(), pattern);
}

/// Numbers, sizes, instruction sets and the keywords of OpenMP, oneDNN, CUDA and the frameworks.
bool explains_speed(std::string_view value) {
  static const std::string word =
      R"((\d{1,12}(\.\d{1,6})?([kmg]i?b?|b|[mu]?s)?|(sse|avx|[bt]?fp?|sve|ll)\d+|avx|core|vnni|amx|asimd|)"
      "true|false|on|off|yes|no|none|all|any|auto|default|enabled|disabled|active|passive|static|dynamic|"
      "guided|"
      "infinite|throughput|turnaround|serial|strict|compatible|close|spread|compact|scatter|cores|threads|"
      "sockets|always|never|lazy|eager|native|platform|cudamallocasync|cpu|gpu|cuda|rocm|tpu|gnu|intel|tbb|"
      "sequential|ring|tree|nvls|simple|ll|prefer|ymm|hints|aten|triton|cutlass|cpp|profile|dispatch|error)";
  static const std::regex pattern(fmt::format("[-:^]?({0}([,:_]{0}){{0,5}})?", word), std::regex::icase);
  return matches(value, pattern);
}

bool is_credential(std::string_view name) {
  return std::ranges::any_of(name_list("token", "secret", "key", "pass", "auth"),
                             [lower = lower_case(name)](auto word) { return lower.find(word) != none; });
}

/// The last part of any other path may be a folder, such as a home folder.
bool is_file_name(std::string_view name) {
  static const std::regex pattern(R"([^/]+\.(so(\.\d+)*|py|sh|json|yaml|csv|txt|[ch](pp)?|cc|cuh?))");
  return matches(name, pattern);
}

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Whether the text starts as "/batch=" does. In a label, any character may come before that.
bool starts_part_of_id(std::string_view text) {
  const std::size_t end = text.find_first_of("=/ ", 1);
  return end != none && text[end] == '=' && from_name<Key>(text.substr(1, end - 1));
}

bool starts_path(std::string_view text, std::size_t at) {
  const std::string_view before = text.substr(0, at), rest = text.substr(at);
  const auto previous = static_cast<unsigned char>(at == 0 ? ' ' : text[at - 1]);
  const bool after_option = before.ends_with("-I") || before.ends_with("-L");
  if (!after_option && (std::isalnum(previous) || is_one_of(static_cast<char>(previous), "_-.*?)/")))
    return false;
  if (previous == '<' && rest.find('>') < rest.find('/', 1)) return false;  // a closing tag
  if (rest.front() == '/') return rest.size() > 1 && rest[1] != ' ' && !starts_part_of_id(rest);
  // A long message has lost its middle, which may have held the start of a path.
  const bool may_start = is_one_of(rest.front(), "~.$") || before.ends_with(" ... ");
  return may_start && rest.substr(0, rest.find(' ')).find('/') != none;
}

/// A folder's name may hold spaces and punctuation, so a path runs on to a later word that continues it.
std::size_t end_of_path(std::string_view text, std::size_t start) {
  if (start > 0 && is_one_of(text[start - 1], "'\"`")) {
    if (const std::size_t quote = text.find(text[start - 1], start); quote != none) return quote;
  }
  const bool is_url = text.substr(start).starts_with("//");
  const std::string_view clause = text.substr(0, text.find_first_of(is_url ? " " : ":;'\"<>|", start + 1));
  const auto end_of_word = [&](std::size_t from) {
    std::size_t end = std::min(clause.find(' ', from), clause.size());
    while (end - 1 > from && is_one_of(clause[end - 1], ".,)]")) --end;
    return end;
  };
  std::size_t end = end_of_word(start);
  while (!is_file_name(last_part(clause.substr(start, end - start)))) {
    const std::size_t slash = clause.find('/', end);
    if (slash == none || starts_path(clause, clause.rfind(' ', slash) + 1)) break;
    end = end_of_word(slash);
  }
  return end;
}

/// The length of the NAME in a text that starts with NAME=, or 0.
std::size_t length_of_name(std::string_view text) {
  const std::size_t length = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
  return length != none && text[length] == '=' ? length : 0;
}

struct Variable {
  std::string_view name;
  std::string value;
};

/// The `environment` column does not escape a semicolon within a value.
std::vector<Variable> variables_in(std::string_view environment) {
  std::vector<Variable> variables;
  for (const std::string_view entry : split(environment, ';')) {
    if (const std::size_t equals = entry.find('='); variables.empty() || length_of_name(entry) > 0) {
      variables.push_back(
          {entry.substr(0, equals == none ? 0 : equals), std::string(entry.substr(equals + 1))});
    } else {
      variables.back().value += fmt::format(";{}", entry);
    }
  }
  return variables;
}

}  // namespace

std::string Redactor::hidden(std::string_view secret) {
  return fmt::format("hidden-{}",
                     numbers_.try_emplace(std::string(secret), numbers_.size() + 1).first->second);
}

std::string Redactor::path(std::string_view raw) {
  const std::string_view name = last_part(raw);
  if (!is_file_name(name)) return hidden(raw);
  return name == raw ? std::string(name) : fmt::format("{}/{}", hidden(raw.substr(0, raw.rfind('/'))), name);
}

std::string Redactor::text(std::string_view raw) {
  if (raw.find('/') == none) return std::string(raw);
  std::string redacted;
  for (std::size_t at = 0; at < raw.size();) {
    if (starts_path(raw, at)) {
      const std::size_t start = std::exchange(at, end_of_path(raw, at));
      redacted += path(raw.substr(start, at - start));
    } else {
      redacted += raw[at++];
    }
  }
  return redacted;
}

const std::string& Redactor::repeated_text(const std::string& raw) {
  const auto [entry, is_new] = texts_.try_emplace(raw);
  return is_new ? entry->second = text(raw) : entry->second;
}

/// A list of options keeps their names, and their values by the same rule as a variable.
std::string Redactor::options(std::string_view raw, char separator, char assignment) {
  static const std::regex option_name(R"([-\w.]+)");
  std::vector<std::string> parts;
  for (const std::string_view option : split(raw, separator)) {
    const std::string_view name = option.substr(0, option.find(assignment));
    if (option.empty() || (name == option && name.starts_with("--") && matches(name, option_name))) {
      parts.emplace_back(option);
    } else if (name != option && matches(name, option_name)) {
      parts.push_back(
          fmt::format("{}{}{}", name, assignment, value(lower_case(name), option.substr(name.size() + 1))));
    } else {
      parts.push_back(hidden(option));
    }
  }
  return fmt::to_string(fmt::join(parts, std::string(1, separator)));
}

std::string Redactor::value(std::string_view name, std::string_view raw) {
  if (explains_speed(raw) && !is_credential(name)) return std::string(raw);
  if (name == "XLA_FLAGS" || name == "LIBTPU_INIT_ARGS") return options(raw, ' ', '=');
  if (name == "GLIBC_TUNABLES") return options(raw, ':', '=');
  if (name.ends_with("ALLOC_CONF")) return options(raw, ',', ':');
  if (name != "LD_PRELOAD") return hidden(raw);
  std::vector<std::string> libraries;
  for (const std::string_view part : split(raw, ':')) {
    for (const std::string_view library : split(part, ' ')) libraries.push_back(path(library));
  }
  return fmt::to_string(fmt::join(libraries, ":"));
}

const std::string& Redactor::environment(const std::string& raw) {
  const auto [entry, is_new] = environments_.try_emplace(raw);
  if (!is_new) return entry->second;
  std::vector<std::string> entries;
  for (const auto& [name, given] : variables_in(raw))
    entries.push_back(fmt::format("{}{}{}", name, name.empty() ? "" : "=", value(name, given)));
  return entry->second = fmt::to_string(fmt::join(entries, ";"));
}

/// Hides the value of each NAME=VALUE in a message.
std::string Redactor::assignments(std::string_view raw) {
  constexpr std::size_t shortest_name = 3;  // "N=64" is a size
  std::string redacted;
  while (!raw.empty()) {
    const std::size_t length = length_of_name(raw);
    if (length < shortest_name || length + 1 == raw.size()) {
      redacted += raw.front();
      raw.remove_prefix(1);
      continue;
    }
    const std::string_view name = raw.substr(0, length), rest = raw.substr(length + 1);
    const std::size_t quote = is_one_of(rest.front(), "'\"") ? rest.find(rest.front(), 1) : none;
    std::size_t end = starts_path(rest, 0) ? end_of_path(rest, 0) : 0;
    end = quote != none ? quote + 1 : std::min(rest.find(' ', end), rest.size());
    while (end > 0 && is_one_of(rest[end - 1], ",;.)")) --end;
    redacted += fmt::format("{}={}", name, value(name, rest.substr(0, end)));
    raw = rest.substr(end);
  }
  return redacted;
}

std::string Redactor::message(const Row& row) {
  constexpr std::size_t shortest_value = 4;  // a shorter one would be found within other words
  if (row.message.empty()) return {};
  std::string redacted = text(assignments(row.message.substr(0, row.message.find(before_stderr_tail))));
  for (const auto& [name, given] : variables_in(row.environment)) {
    if (given.size() < shortest_value || redacted.find(given) == none) continue;
    const std::string shown = value(name, given);
    for (std::size_t at = redacted.find(given); at != none; at = redacted.find(given, at + shown.size()))
      redacted.replace(at, given.size(), shown);
  }
  return redacted;
}

void Redactor::apply(Row& row) {
  row.message = message(row);
  row.environment = environment(row.environment);
  row.spec.name = repeated_text(row.spec.name);
  if (!row.graph_file.empty()) row.graph_file = path(row.graph_file);
  const auto redact = [&](const auto* member) {
    if (member && std::string_view(row.**member).find('/') != none)
      row.** member = repeated_text(row.**member);
  };
  for (const Column& column : row_columns()) {
    redact(std::get_if<std::string Row::*>(&column.member));
    redact(std::get_if<InternedString Row::*>(&column.member));
  }
  row.extras.clear();
}

void Redactor::apply(Profile& profile) {
  profile.spec.name = repeated_text(profile.spec.name);
  for (std::string* field : {&profile.backend, &profile.device, &profile.library}) *field = text(*field);
  for (Operation& operation : profile.operations) {
    for (std::string* field : {&operation.kernel, &operation.benchdnn}) *field = text(*field);
    for (KernelPart& part : operation.parts) part.name = text(part.name);
  }
}

std::vector<std::string> shareable_names(const std::vector<std::string>& paths) {
  std::map<std::string_view, int> uses, numbers;
  for (const std::string& path : paths) ++uses[last_part(path)];
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    const std::string_view name = last_part(path);
    const std::string normal = std::filesystem::path(path).lexically_normal();
    const int number = ++numbers[name];
    const bool is_below = !normal.starts_with('/') && !normal.starts_with("../");
    names.push_back(one_line(uses[name] == 1 ? std::string(name)
                             : is_below      ? normal
                                             : fmt::format("{} ({})", name, number)));
  }
  return names;
}

}  // namespace dnnsweep
