// A mock of a vendor library, built once as a fast one and once as a slow one.
extern "C" const char* mock_step_ms() { return STEP_MS; }
