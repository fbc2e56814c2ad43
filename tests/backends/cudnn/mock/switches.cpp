#include "tests/backends/cudnn/mock/switches.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

namespace dnnsweep::mock {
namespace {

Switches parse(const char* text) {
  const std::map<std::string, bool Switches::*> flags = {{"no-capture", &Switches::no_capture},
                                                         {"no-engines", &Switches::no_engines},
                                                         {"no-plans", &Switches::no_plans},
                                                         {"no-epilogues", &Switches::no_epilogues},
                                                         {"no-pointers", &Switches::no_pointers},
                                                         {"no-batches", &Switches::no_batches},
                                                         {"refused-pointers", &Switches::refused_pointers},
                                                         {"no-persistent", &Switches::no_persistent},
                                                         {"no-kernel-image", &Switches::no_kernel_image},
                                                         {"sm_100", &Switches::sm_100},
                                                         {"h100", &Switches::h100},
                                                         {"dry", &Switches::dry},
                                                         {"swap-transpose", &Switches::swap_transpose},
                                                         {"swap-gates", &Switches::swap_gates},
                                                         {"stale-mask", &Switches::stale_mask},
                                                         {"early-read", &Switches::early_read},
                                                         {"no-reduction", &Switches::no_reduction},
                                                         {"mean-reduction", &Switches::mean_reduction},
                                                         {"skip-last-bucket", &Switches::skip_last_bucket},
                                                         {"stale-gradient", &Switches::stale_gradient}};
  Switches result;
  std::istringstream words(text ? text : "");
  for (std::string word; std::getline(words, word, ',');) {
    if (flags.contains(word)) {
      result.*flags.at(word) = true;
    } else if (word.starts_with("mebibytes=")) {
      result.memory_bytes = std::stoull(word.substr(word.find('=') + 1)) << 20;
    } else if (word.starts_with("cards=")) {
      result.cards = std::stoi(word.substr(word.find('=') + 1));
    } else if (word.starts_with("cudnn-version=")) {
      result.cudnn_version = std::stoull(word.substr(word.find('=') + 1));
    } else if (word.starts_with("second-cost=")) {
      result.second_cost = std::stod(word.substr(word.find('=') + 1));
    } else if (word.starts_with("second-mebibytes=")) {
      result.second_workspace_bytes = std::stoull(word.substr(word.find('=') + 1)) << 20;
    } else if (word.starts_with("persistent-cost=")) {
      result.persistent_cost = std::stod(word.substr(word.find('=') + 1));
    } else {
      fmt::print(stderr, "DNNSWEEP_MOCK: unknown switch '{}'\n", word);
      std::_Exit(2);
    }
  }
  return result;
}

}  // namespace

const Switches& switches() {
  static const Switches parsed = parse(std::getenv("DNNSWEEP_MOCK"));
  return parsed;
}

}  // namespace dnnsweep::mock
