#include "suite/report/chromium.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text)
    encoded += std::isalnum(byte) || byte == '/' ? std::string(1, static_cast<char>(byte))
                                                 : fmt::format("%{:02X}", byte);
  return encoded;
}

/// "85x60mm" as "321x227", in CSS pixels.
std::string in_pixels(const std::string& size) {
  constexpr double least = 150, most = 5000;
  const std::string text = lower_case(trimmed(size));
  for (const auto& [unit, pixels] :
       {std::pair("mm", 96 / 25.4), {"cm", 96 / 2.54}, {"in", 96.0}, {"pt", 96 / 72.0}}) {
    const auto sides = split(std::string_view(text).substr(0, text.size() - 2), 'x');
    if (!text.ends_with(unit) || sides.size() != 2) continue;
    const double width = pixels * parse_real(trimmed(sides[0])).value_or(0),
                 height = pixels * parse_real(trimmed(sides[1])).value_or(0);
    if (std::min(width, height) >= least && std::max(width, height) <= most)
      return fmt::format("{:.0f}x{:.0f}", width, height);
  }
  throw InputError(fmt::format(
      "--size takes a width and a height from 40 to 1,300 mm, in mm, cm, in or pt, as in 85x60mm, not {}",
      in_quotes(size)));
}

std::string csv_of(const nlohmann::json& rows) {
  std::string text;
  for (const nlohmann::json& row : rows) {
    std::vector<std::string> cells;
    for (const nlohmann::json& cell : row)
      cells.push_back(cell.is_number()   ? csv_real(cell.get<double>())
                      : cell.is_string() ? cell.get<std::string>()
                                         : "");
    text += csv_line(cells);
  }
  return text;
}

}  // namespace

void check_figure_options(const FigureOptions& options) {
  if (!options.size.empty()) in_pixels(options.size);
  if (options.program.empty())
    throw InputError(
        "--figures needs chromium or google-chrome on PATH. Without one, open the page and save each chart "
        "with its camera");
}

Chromium::Chromium(FigureOptions options, const fs::path& folder) : options_(std::move(options)) {
  std::string name = absolute(folder) / "chromium-XXXXXX";
  if (!mkdtemp(name.data()))
    throw InputError(fmt::format("{}: cannot write: {}", folder.string(), std::strerror(errno)));
  folder_ = name;
  has_sandbox_ = run("--dump-dom", "about:blank", "1m");
}

Chromium::~Chromium() {
  std::error_code ignored;
  remove_all(folder_, ignored);
}

bool Chromium::run(const std::string& action, const std::string& url, const char* time_limit) const {
  // Without a usable sandbox it aborts, which must leave no core file.
  constexpr const char* script =
      R"(ulimit -c 0; exec timeout --foreground "$@" </dev/null >"$0/out" 2>"$0/log")";
  std::vector<std::string> words{"/bin/sh",
                                 "-c",
                                 script,
                                 folder_,
                                 time_limit,
                                 options_.program,
                                 "--headless",
                                 "--disable-gpu",
                                 "--disable-dev-shm-usage",  // a container has only 64 MB there
                                 "--no-first-run",
                                 "--disable-background-networking",
                                 "--disable-component-update",
                                 "--disable-sync",
                                 "--disable-quic",
                                 "--host-resolver-rules=MAP * ~NOTFOUND",
                                 "--no-pdf-header-footer",
                                 "--window-size=1400,1000",
                                 "--virtual-time-budget=600000",
                                 "--user-data-dir=" + (folder_ / "profile").string(),
                                 action};
  if (!has_sandbox_) words.emplace_back("--no-sandbox");
  words.push_back(url);
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  int status = 0;
  return posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

std::string Chromium::open(const std::string& page, std::string_view query, const std::string& action) const {
  constexpr std::size_t log_bytes = 1000;
  const fs::path path = folder_ / "page.html";
  write_output(path, page);
  if (run(action, fmt::format("file://{}{}", percent_encoded(path.native()), query), "15m"))
    return read_bytes(folder_ / "out");
  const std::string log = read_bytes(folder_ / "log");
  throw std::runtime_error(fmt::format("{} failed: {}", options_.program.string(),
                                       one_line(log.substr(log.size() - std::min(log.size(), log_bytes)))));
}

std::vector<SavedChart> Chromium::draw_charts(const std::string& page) const {
  constexpr std::string_view opening = R"(<script id="saved" type="application/json">)";
  std::string query = "?save=" + (options_.size.empty() ? "" : in_pixels(options_.size));
  for (const std::string& name : options_.charts) query += "&save.chart=" + percent_encoded(trimmed(name));
  const std::string dom =
      open(page, query + "&" + options_.view.substr(options_.view.find('?') + 1), "--dump-dom");
  const std::size_t start = dom.find(opening);
  if (start == std::string::npos) throw std::runtime_error("Chromium did not finish drawing the charts");
  const std::size_t first = start + opening.size();
  const auto saved = nlohmann::json::parse(dom.substr(first, dom.find("</script>", first) - first));
  if (saved.is_string())
    throw std::runtime_error("Chromium could not draw the charts: " + one_line(saved.get<std::string>()));
  if (saved.is_object()) {
    throw InputError(fmt::format("--charts: no chart is named {}. There are {}",
                                 in_quotes(saved.at("unknown").get<std::string>()),
                                 fmt::join(saved.at("known").get<std::vector<std::string>>(), ", ")));
  }
  std::vector<SavedChart> charts;
  for (const auto& each : saved)
    charts.push_back(
        {each.at("name"), each.at("svg"), csv_of(each.at("rows")), each.at("width"), each.at("height")});
  return charts;
}

std::string Chromium::print_pdf(const SavedChart& chart) const {
  const fs::path pdf = folder_ / "chart.pdf";
  remove(pdf);
  open(fmt::format("<!doctype html><meta charset=utf-8><title>{}</title><style>@page {{ size: {}px {}px; "
                   "margin: 0 }} body {{ margin: 0 }} svg {{ display: block }}</style>{}",
                   chart.name, chart.width, chart.height + 1, chart.svg),
       "", "--print-to-pdf=" + pdf.string());
  if (!exists(pdf)) throw std::runtime_error("Chromium did not print " + chart.name);
  return read_bytes(pdf);
}

}  // namespace dnnsweep
