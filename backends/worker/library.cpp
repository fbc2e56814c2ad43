#include "backends/worker/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

/// Null if no library of that name or path is loaded. A worker never unloads one, so it is never closed.
void* handle_of(const char* name) { return dlopen(name, RTLD_LAZY | RTLD_NOLOAD); }

const link_map* map_of(void* handle) {
  link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map;
}

/// The loader's name for the library in which the symbol is found from that handle, or empty.
std::string owner_of(void* handle, const char* symbol) {
  Dl_info info{};
  const void* address = dlsym(handle, symbol);
  return address && dladdr(address, &info) != 0 ? info.dli_fname : "";
}

/// The library's dynamic string table: the names of its symbols, each ending in a zero byte.
std::string_view symbol_names(const link_map& library) {
  std::uintptr_t address = 0;
  std::size_t size = 0;
  for (const auto* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) address = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
  }
  if (address < library.l_addr) address += library.l_addr;  // a read-only dynamic section is not relocated
  return {reinterpret_cast<const char*>(address), size};    // NOLINT(performance-no-int-to-ptr)
}

bool defines_any(const link_map& library, std::string_view prefix) {
  const std::string_view names = symbol_names(library);
  for (auto at = names.find(prefix); at != std::string_view::npos; at = names.find(prefix, at + 1)) {
    if (owner_of(handle_of(library.l_name), &names[at]) == library.l_name) return true;
  }
  return false;
}

}  // namespace

std::vector<fs::path> library_files(const std::string& soname, std::string_view prefix) {
  void* handle = handle_of(soname.c_str());
  if (!handle) throw std::runtime_error(soname + " is not loaded");
  const link_map* main = map_of(handle);
  std::vector files{fs::canonical(main->l_name)};
  for (const link_map* other = map_of(handle_of(nullptr))->l_next; other; other = other->l_next) {
    if (other != main && defines_any(*other, prefix)) files.push_back(fs::canonical(other->l_name));
  }
  return files;
}

fs::path file_defining(const char* symbol) { return fs::weakly_canonical(owner_of(RTLD_DEFAULT, symbol)); }

std::vector<fs::path> search_path_of(const char* symbol) {
  void* handle = handle_of(owner_of(RTLD_DEFAULT, symbol).c_str());
  Dl_serinfo sizes{};
  dlinfo(handle, RTLD_DI_SERINFOSIZE, &sizes);
  std::vector info(sizes.dls_size / sizeof sizes + 1, sizes);  // the entries and their names follow the first
  dlinfo(handle, RTLD_DI_SERINFO, info.data());
  const Dl_serpath* entries = info[0].dls_serpath;
  std::vector<fs::path> folders(sizes.dls_cnt);
  std::transform(entries, entries + sizes.dls_cnt, folders.begin(), std::mem_fn(&Dl_serpath::dls_name));
  return folders;
}

fs::path selected_library() { return variable("DNNSWEEP_LIBRARY"); }

void require_selected_among(const std::vector<fs::path>& files) {
  const fs::path selected = selected_library();
  if (selected.empty() || std::ranges::count(files, fs::weakly_canonical(selected)) > 0) return;
  throw std::runtime_error(
      fmt::format("{} could not be loaded in place of {}", selected.string(), files.front().string()));
}

std::string other_preloads() {
  std::string preloads = variable("LD_PRELOAD");
  const std::string selected = selected_library();
  if (!selected.empty() && preloads.substr(0, preloads.find_first_of(": ")) == selected)
    preloads.erase(0, selected.size() + 1);
  return preloads;
}

}  // namespace dnnsweep
