#include "suite/report/destination.hpp"
