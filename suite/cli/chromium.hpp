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
  explicit Chromium(const std::filesystem::path& folder);
  ~Chromium();
  Chromium(const Chromium&) = delete;
  Chromium& operator=(const Chromium&) = delete;

  /// `view` presets the page's controls, as the query of its address does. Throws std::runtime_error.
  std::vector<SavedChart> draw_charts(const std::string& page, std::string_view view) const;
  std::string print_pdf(const SavedChart& chart) const;

 private:
  /// Gives its standard output.
  std::string open(const std::string& page, std::string_view query, const std::string& action) const;

  std::filesystem::path folder_;
};

}  // namespace dnnsweep
