// A worker whose speed is that of the mock library that the loader gave it.
#include <unistd.h>

#include <cstdlib>

extern "C" const char* mock_step_ms();

int main() {
  setenv("FAKE_STEP_MS", mock_step_ms(), 1);
  return execlp("fake-worker", "fake-worker", nullptr);
}
