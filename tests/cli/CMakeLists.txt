dnnsweep_test(cli LINKS dnnsweep::measure NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
target_sources(cli_test PRIVATE "${PROJECT_SOURCE_DIR}/suite/cli/profile_table.cpp")
