find_path(FCCP_INCLUDE_DIR csv.h PATH_SUFFIXES libfccp fast-cpp-csv-parser REQUIRED
  DOC "The folder with csv.h of Fast C++ CSV Parser")

find_package(ICU REQUIRED COMPONENTS uc i18n)

dnnsweep_library(io PRIVATE_LINKS ICU::uc ICU::i18n)
target_include_directories(dnnsweep_io SYSTEM PRIVATE "${FCCP_INCLUDE_DIR}")
