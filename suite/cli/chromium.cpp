#include "suite/cli/chromium.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/text_file.hpp"
#include "suite/slurm/job.hpp"
#include "suite/workers/backend_program.hpp"
#include "suite/workers/worker_text.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

std::string url_of(const fs::path& path) {
  std::string url = "file://";
  for (const unsigned char byte : path.native())
    url += std::isalnum(byte) || byte == '/' ? std::string(1, static_cast<char>(byte))
                                             : fmt::format("%{:02X}", byte);
  return url;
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

fs::path find_chromium() {
  for (const char* name : {"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome",
                           "chrome-headless-shell"}) {
    if (fs::path found = find_program(name); !found.empty()) return found;
  }
  return {};
}

Chromium::Chromium(const fs::path& folder) {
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
  Words words{"timeout",
              "--foreground",
              time_limit,
              find_chromium(),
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
  // Without a usable sandbox it aborts, which must leave no core file.
  const std::string command =
      fmt::format("exec </dev/null >{} 2>{}; ulimit -c 0; {}", shell_command({folder_ / "out"}),
                  shell_command({folder_ / "log"}), shell_command(words));
  return std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor): every word is quoted
}

std::string Chromium::open(const std::string& page, std::string_view query, const std::string& action) const {
  write_output(folder_ / "page.html", page);
  if (!run(action, url_of(folder_ / "page.html") + std::string(query), "15m"))
    throw std::runtime_error(
        fmt::format("{} failed: {}", find_chromium().string(), cleaned(read_bytes(folder_ / "log"))));
  return read_bytes(folder_ / "out");
}

std::vector<SavedChart> Chromium::draw_charts(const std::string& page, std::string_view view) const {
  constexpr std::string_view opening = R"(<script id="saved" type="application/json">)";
  const std::string dom = open(page, fmt::format("?save&{}", view.substr(view.find('?') + 1)), "--dump-dom");
  const std::size_t start = dom.find(opening);
  if (start == std::string::npos) throw std::runtime_error("Chromium did not finish drawing the charts");
  const std::size_t first = start + opening.size();
  const auto saved = nlohmann::json::parse(dom.substr(first, dom.find("</script>", first) - first));
  if (saved.is_string())
    throw std::runtime_error("Chromium could not draw the charts: " + cleaned(saved.get<std::string>()));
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
