// Filling a row from the rounds that were measured.
#pragma once

#include <span>

#include "models/graph/work.hpp"
#include "suite/io/timestamp.hpp"
#include "suite/measure/round.hpp"
#include "suite/measure/schedule.hpp"

namespace dnnsweep {

std::string environment_column(const Description& description);

std::string new_run_id();

/// The columns that all rows of a run share.
Row describe_run(const RunLabels& labels, const Method& method);

/// Adds the case, its work, the platform and the time.
Row describe_case(Row run, const Case& spec, const Work& work, const Platform& platform);

/// Adds the results of one or more rounds. A last round without samples makes the row `diverged`.
void record_rounds(Row& row, std::span<const Round> rounds, const Platform& platform,
                   const std::optional<Ceilings>& ceilings);

/// For a row with a time. Sets or replaces its ceilings, and the columns and notes that follow from them.
void set_ceilings(Row& row, const std::optional<Ceilings>& ceilings);

/// Appends a note to the row's `message`, unless that lists it already.
void add_note(Row& row, std::string note);

}  // namespace dnnsweep
