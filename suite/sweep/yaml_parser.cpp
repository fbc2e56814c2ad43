// The tree is built from yaml-cpp's events, as its own tree keeps duplicate keys and ignores `<<`.
#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <utility>

#include "suite/io/input_error.hpp"
#include "suite/io/spelling.hpp"
#include "suite/io/words.hpp"
#include "suite/sweep/yaml.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t max_values = 1'000'000;  // with every alias written out
constexpr std::size_t max_depth = 50;

/// yaml-cpp lets the end of the text close a quote. This comment is appended to detect such a value.
constexpr std::string_view end_sentinel = "#dnnsweep-end-of-text";

using Kind = Yaml::Kind;

/// Adds the keys that the map does not have yet.
void merge_into(Yaml& map, const Yaml& source, std::set<std::string>& names) {
  if (source.kind == Kind::list) {
    for (const YamlPtr& item : source.items) merge_into(map, *item, names);
    return;
  }
  source.expect(Kind::map, "what << brings in");
  for (const YamlEntry& entry : source.entries) {
    if (names.insert(entry.name).second) map.entries.push_back(entry);
  }
}

/// Turns the items, which alternate between keys and values, into entries.
void finish_map(Yaml& map) {
  std::set<std::string> names;
  std::vector<YamlPtr> merged;
  for (std::size_t i = 0; i + 1 < map.items.size(); i += 2) {
    const YamlPtr& key = map.items[i];
    key->expect(Kind::scalar, "a key");
    std::string name = canonical_key(key->text);
    if (name == "<<") {
      merged.push_back(map.items[i + 1]);
    } else if (names.insert(name).second) {
      map.entries.push_back({std::move(name), key, map.items[i + 1]});
    } else {
      const Yaml& first = *std::ranges::find(map.entries, name, &YamlEntry::name)->key;
      key->refuse(fmt::format("the key {} is given twice, first as {} at {}", in_quotes(key->text),
                              in_quotes(first.text), first.place));
    }
  }
  for (const YamlPtr& source : merged) merge_into(map, *source, names);
  map.items.clear();
}

class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string source, bool numbered, std::string_view text)
      : source_(std::move(source)), numbered_(numbered), lines_(split(text, '\n')) {
    if (text.ends_with('\n')) lines_.pop_back();
    if (lines_.empty()) lines_.emplace_back();
  }

  YamlPtr root() const { return root_ ? root_ : std::make_shared<Yaml>(Yaml{.place = place_of({})}); }

  std::string place_of(const YAML::Mark& mark) const {
    return numbered_ ? fmt::format("{}:{}", source_, line_of(mark) + 1) : source_;
  }

  /// yaml-cpp takes a tab for a space in some places and not in others, and so may misread the nesting.
  /// Indentation means nothing between brackets.
  void refuse_tab_indentation(const YAML::Mark& mark, bool is_error = false) {
    if (!open_.empty() && open_.back().bracketed) return;
    if (std::exchange(checked_line_, line_of(mark)) == line_of(mark) && !is_error) return;
    const std::string_view line = lines_[line_of(mark)];
    const std::size_t first = line.find_first_not_of(" \t");
    if (line.find('\t') >= first) return;
    if (!is_error && (line.find(':') == std::string_view::npos || line[first] == '"')) return;
    throw InputError(place_of(mark) + ": the line is indented with a tab, but YAML takes only spaces");
  }

  /// A bracket that is never closed is detected only much later, so the message also says where it was
  /// opened.
  std::string unfinished() const {
    return open_.empty() || !numbered_ ? "" : fmt::format(" (it began at {})", open_.back().node->place);
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override { anchors_.clear(); }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Part part = start(Kind::nothing, mark, anchor);
    // The mark is that of whatever follows.
    if (!open_.empty() && !open_.back().node->items.empty()) {
      const Yaml& parent = *open_.back().node;
      if (parent.kind == Kind::map && parent.items.size() % 2 == 1)
        part.node->place = parent.items.back()->place;
    }
    add(part);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Part part = start(Kind::scalar, mark, anchor, tag);
    if (trimmed(value).ends_with(end_sentinel)) part.node->refuse("the quote is never closed");
    if (tag == "?") part.node->offset = mark.pos;
    part.node->text = trimmed(value);
    part.values += value.size() / 100;  // a long text counts as several values
    add(part);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw InputError(place_of(mark) + ": an alias lies inside its own anchor");
    found->second.node->aliased = true;
    last_mark_ = mark;
    add(found->second);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open_.push_back(start(Kind::list, mark, anchor, tag));
    open_.back().bracketed = style == YAML::EmitterStyle::Flow;
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open_.push_back(start(Kind::map, mark, anchor, tag));
    open_.back().bracketed = style == YAML::EmitterStyle::Flow;
  }
  void OnMapEnd() override {
    finish_map(*open_.back().node);
    close();
  }

 private:
  struct Part {
    std::shared_ptr<Yaml> node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::size_t values = 1;
    std::size_t depth = 1;
    bool bracketed = false;
  };

  int line_of(const YAML::Mark& mark) const {
    return std::clamp(mark.line, 0, static_cast<int>(lines_.size()) - 1);
  }

  /// yaml-cpp gives "?" or "!" where no tag is written.
  Part start(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor, const std::string& tag = "?") {
    last_mark_ = mark;
    if (kind != Kind::nothing) refuse_tab_indentation(mark);
    check_limits(0, open_.size());
    const Yaml node{.kind = kind,
                    .place = place_of(mark),
                    .tag = tag == "?" || tag == "!" ? "" : tag,
                    .in_file = numbered_};
    return {std::make_shared<Yaml>(node), anchor};
  }

  void close() {
    const Part part = open_.back();
    open_.pop_back();
    add(part);
  }

  void add(const Part& part) {
    if (part.anchor != YAML::NullAnchor) anchors_.emplace(part.anchor, part);
    if (!open_.empty()) {
      Part& parent = open_.back();
      parent.node->items.push_back(part.node);
      parent.values += part.values;
      parent.depth = std::max(parent.depth, part.depth + 1);
      check_limits(parent.values, parent.depth);
    } else if (part.node->kind != Kind::nothing) {
      if (root_) part.node->refuse("a second YAML document begins here, but a config is one");
      root_ = part.node;
    }
  }

  void check_limits(std::size_t values, std::size_t depth) const {
    if (values > max_values) {
      throw InputError(fmt::format("{}: with its aliases expanded, the config is over the limit of {}",
                                   place_of(last_mark_), counted(max_values, "value")));
    }
    if (depth > max_depth) {
      throw InputError(
          fmt::format("{}: nested over the limit of {} levels", place_of(last_mark_), max_depth));
    }
  }

  std::string source_;
  bool numbered_;
  std::vector<std::string_view> lines_;
  int checked_line_ = -1;  // for tabs
  YAML::Mark last_mark_;
  std::vector<Part> open_;
  std::map<YAML::anchor_t, Part> anchors_;
  YamlPtr root_;
};

/// Replaces the two escapes of each surrogate pair in valid JSON with their character.
std::string join_surrogates(const std::string& json) {
  std::string yaml;
  for (std::size_t at = 0; at < json.size();) {
    const bool pair =
        json.compare(at, 2, "\\u") == 0 && std::stoi(json.substr(at + 2, 4), nullptr, 16) >> 10 == 0x36;
    const std::string piece = json.substr(at, pair ? 12 : json[at] == '\\' ? 2 : 1);
    yaml += pair ? nlohmann::json::parse('"' + piece + '"').get<std::string>() : piece;
    at += piece.size();
  }
  return yaml;
}

/// Rewrites valid YAML and JSON that yaml-cpp refuses, and keeps the line numbers. Tabs that only indent a
/// blank line or a comment become spaces, and in JSON all tabs do.
std::string prepare_yaml(std::string text) {
  if (nlohmann::json::accept(text)) {
    std::ranges::replace(text, '\t', ' ');
    return join_surrogates(text);
  }
  for (auto line = text.begin(); line != text.end();) {
    const auto first = std::find_if(line, text.end(), [](char each) { return each != ' ' && each != '\t'; });
    if (first == text.end() || *first == '\n' || *first == '#') std::fill(line, first, ' ');
    line = std::find(first, text.end(), '\n');
    if (line != text.end()) ++line;
  }
  return text;
}

std::string cause_of(const YAML::Exception& error) {
  if (error.msg.starts_with(YAML::ErrorMsg::INVALID_UNICODE)) {
    return "a \\u escape is half a surrogate pair, or no character; write the character itself";
  }
  if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) return "a quote before this line is never closed";
  return one_line(error.msg);
}

}  // namespace

YamlPtr parse_yaml(const std::string& text, const std::string& source, bool numbered) {
  if (text.find('\0') != std::string::npos) throw InputError(source + ": this is no text file");
  const std::string prepared = prepare_yaml(text);
  TreeBuilder builder(source, numbered, prepared);
  std::istringstream stream(fmt::format("{}\n{}\n", prepared, end_sentinel));
  try {
    // A stray comma makes yaml-cpp give empty documents without end.
    constexpr int max_documents = 10;
    YAML::Parser parser(stream);
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == max_documents) throw InputError(source + ": not YAML: there is a stray comma or ---");
    }
  } catch (const YAML::Exception& error) {
    builder.refuse_tab_indentation(error.mark, true);
    const bool unclosed = error.msg.starts_with("end of");
    throw InputError(fmt::format("{}: not YAML: {}{}", builder.place_of(error.mark), cause_of(error),
                                 unclosed ? builder.unfinished() : ""));
  }
  return builder.root();
}

}  // namespace dnnsweep
