// Drawing a report's charts in a headless Chromium.
#pragma once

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

/// Empty if there is none on PATH.
std::filesystem::path find_chromium();

class Chromium {
 public:
  /// Its temporary files go inside `folder`, because a sandboxed package of it cannot read the system's /tmp.
  /// Its own sandbox stays on unless it cannot open a blank page with it, as for root, in most containers,
  /// and where unprivileged user namespaces are forbidden.
  explicit Chromium(const std::filesystem::path& folder);
  ~Chromium();
  Chromium(const Chromium&) = delete;
  Chromium& operator=(const Chromium&) = delete;

  bool has_sandbox() const { return has_sandbox_; }

  /// `view` presets the page's controls, as the query of its address does. Throws std::runtime_error.
  std::vector<SavedChart> draw_charts(const std::string& page, std::string_view view) const;
  std::string print_pdf(const SavedChart& chart) const;

 private:
  /// Whether it exits with 0. Its standard output and error go to the files `out` and `log`.
  bool run(const std::string& action, const std::string& url, const char* time_limit) const;
  /// Gives its standard output.
  std::string open(const std::string& page, std::string_view query, const std::string& action) const;

  std::filesystem::path folder_;
  bool has_sandbox_ = true;
};

}  // namespace dnnsweep
