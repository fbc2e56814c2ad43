// Finds the files that the dynamic loader has loaded for a shared library.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace dnnsweep {

/// The file that was loaded for the soname, and then every other loaded library that defines a symbol that
/// starts with `prefix`: an interposer, or the library behind one. Links are followed.
std::vector<std::filesystem::path> library_files(const std::string& soname, std::string_view prefix);

/// The library that the symbol resolves to, with links followed, or empty.
std::filesystem::path file_defining(const char* symbol);

/// The folders in which a dlopen() by the library that defines this symbol looks, in order.
std::vector<std::filesystem::path> search_path_of(const char* symbol);

/// The file that the user selected, or empty. The suite names it in DNNSWEEP_LIBRARY, and first in
/// LD_PRELOAD.
std::filesystem::path selected_library();

/// Throws if a library was selected and is not among these, as the loader skips a file that it cannot
/// preload.
void require_selected_among(const std::vector<std::filesystem::path>& files);

/// LD_PRELOAD without the selected library.
std::string other_preloads();

}  // namespace dnnsweep
