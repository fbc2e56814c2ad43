// Profiles as CSV, a line for each operation, and back.
#pragma once

#include "suite/results/profile.hpp"

namespace dnnsweep {

std::vector<std::string> profile_columns();
/// For each operation, its value in each of those, not yet quoted.
std::vector<std::vector<std::string>> profile_fields(const Profile& profile);

/// A file is the header, then the lines of any number of profiles.
std::string profile_header();
std::string profile_lines(const Profile& profile);

/// Whether a file's header is that of a profile, not of results.
bool holds_profiles(std::string_view bytes);

/// `name` is for messages. Throws InputError.
std::vector<Profile> parse_profiles(const std::string& name, std::string bytes);

}  // namespace dnnsweep
