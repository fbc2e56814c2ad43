#include "suite/sweep/presets.hpp"

#include <array>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr auto all = std::to_array<Preset>({
#include "presets.inc"
});

}  // namespace

std::string_view Preset::description() const { return trimmed(text.substr(1, text.find('\n'))); }

std::span<const Preset> presets() { return all; }

}  // namespace dnnsweep
