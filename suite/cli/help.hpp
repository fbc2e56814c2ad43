// The help pages, and the messages for bad usage.
#pragma once

#include <CLI/CLI.hpp>

namespace dnnsweep {

/// The help page of the program or of one command, at most 100 columns wide.
std::string format_help(const CLI::App& app);

/// What is wrong with the command line, with the likely correction and where to find help.
std::string explain_usage_error(const CLI::App& app, const CLI::ParseError& error);

/// Such as "-o" and "--output".
std::vector<std::string> flags_of(const CLI::Option& option);

}  // namespace dnnsweep
