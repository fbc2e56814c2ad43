// Drawing a report's charts in a headless Chromium.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

namespace dnnsweep {

struct SavedChart {
  std::string name;  // for its files
  std::string svg;
  std::string csv;  // the points that it draws
  int width = 0;    // in CSS pixels
  int height = 0;
};

inline constexpr std::array chromium_names{"chromium",      "chromium-browser",
                                           "google-chrome", "google-chrome-stable",
                                           "chrome",        "chrome-headless-shell"};

struct FigureOptions {
  std::filesystem::path program;    // Chromium; empty if there is none
  std::string view;                 // presets the page's controls, as the query of its address does
  std::vector<std::string> charts;  // names, in which * stands for any text; all if there is none
  std::string size;                 // such as 85x60mm; empty for each chart's own
};

/// Throws InputError.
void check_figure_options(const FigureOptions& options);

class Chromium {
 public:
  /// Its temporary files go inside `folder`, because a sandboxed package of it cannot read the system's /tmp.
  /// Its own sandbox stays on unless it cannot open a blank page with it, as for root, in most containers,
  /// and where unprivileged user namespaces are forbidden.
  Chromium(FigureOptions options, const std::filesystem::path& folder);
  ~Chromium();
  Chromium(const Chromium&) = delete;
  Chromium& operator=(const Chromium&) = delete;

  bool has_sandbox() const { return has_sandbox_; }

  /// Throws std::runtime_error, and InputError for a name that no chart has.
  std::vector<SavedChart> draw_charts(const std::string& page) const;
  std::string print_pdf(const SavedChart& chart) const;

 private:
  /// Whether it exits with 0. Its standard output and error go to the files `out` and `log`.
  bool run(const std::string& action, const std::string& url, const char* time_limit) const;
  /// Gives its standard output.
  std::string open(const std::string& page, std::string_view query, const std::string& action) const;

  FigureOptions options_;
  std::filesystem::path folder_;
  bool has_sandbox_ = true;
};

}  // namespace dnnsweep
