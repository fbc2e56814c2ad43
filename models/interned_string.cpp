#include "models/interned_string.hpp"

#include <mutex>
#include <unordered_map>
#include <unordered_set>

namespace dnnsweep {

constinit const std::string InternedString::empty_text;

const std::string* InternedString::intern(std::string_view text) {
  // Threads that read files at the same time take the lock only for text that is new to them.
  thread_local std::unordered_map<std::string_view, const std::string*> seen;
  if (const auto found = seen.find(text); found != seen.end()) return found->second;
  static std::mutex mutex;
  static auto& pool =
      *new std::unordered_set<std::string>;  // never destroyed, so that static rows stay valid
  const std::scoped_lock lock(mutex);
  const std::string& copy = *pool.emplace(text).first;
  return seen[copy] = &copy;
}

}  // namespace dnnsweep
