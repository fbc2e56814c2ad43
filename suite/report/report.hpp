// Results and profiles as one self-contained HTML page, with its tables and figures.
#pragma once

#include "suite/report/chromium.hpp"
#include "suite/results/inputs.hpp"

namespace dnnsweep {

struct ReportRequest {
  std::vector<std::string> files;
  InputOptions input;
  std::vector<std::string> splits;  // names of Split
  std::string title = "dnnsweep report";
  std::string output;  // each of these four is empty unless it is wanted
  std::string weights;
  std::string data;  // folders
  std::string figures;
  FigureOptions figure_options;
  bool overwrite = false;
};

/// Gives the findings. Throws InputError, and std::runtime_error where Chromium fails.
std::vector<std::string> write_report(const ReportRequest& request, const Warn& warn, const Warn& inform);

}  // namespace dnnsweep
