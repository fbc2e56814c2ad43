// What `dnnsweep report` does: from files of results and profiles to one self-contained page.
#pragma once

#include <string>
#include <vector>

namespace dnnsweep::analysis {

struct ReportRequest {
  std::vector<std::string> files;
  std::string output;
  std::string weights;              // a CSV file, if one is wanted
  std::vector<std::string> splits;  // names of Split
  std::string title = "dnnsweep report";
};

/// Writes the files and prints the findings. Throws InputError, also where there are no rows at all.
void write_report(const ReportRequest& request);

}  // namespace dnnsweep::analysis
