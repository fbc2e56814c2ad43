// check_destination() is declared in suite/results/output.hpp.
#pragma once

#include "suite/results/output.hpp"
