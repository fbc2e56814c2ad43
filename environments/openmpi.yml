# Open MPI, for the test that builds against a site's MPI. .ci/run installs it under build/openmpi.
channels: [conda-forge, nodefaults]
dependencies:
  - openmpi>=5
