find_path(FCCP_INCLUDE_DIR csv.h PATH_SUFFIXES libfccp fast-cpp-csv-parser REQUIRED
  DOC "The folder with csv.h of Fast C++ CSV Parser")

dnnsweep_library(results
  SOURCES column_table.cpp library_text.cpp read_rows.cpp results_file.cpp row.cpp same_work.cpp write_rows.cpp
          csv.cpp csv_records.cpp csv_table.cpp decimal_mark.cpp
          merge.cpp merge_checks.cpp output.cpp output_file.cpp
  LINKS dnnsweep::models dnnsweep::text)
target_include_directories(dnnsweep_results SYSTEM PRIVATE "${FCCP_INCLUDE_DIR}")
