// Running a command under a CPU quota, without the right to make a cgroup.
#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {

/// The prefix of a command that reads this quota in the cgroup's files. Nothing is throttled.
inline std::string under_cpu_quota(double cpus) {
  return "unshare --user --map-root-user --mount sh -ec " +
         shell_word(fmt::format(R"sh(
    folders=$(awk '$3 ~ /^cgroup/ {{ print $2 }}' /proc/mounts)
    mount -t tmpfs none /sys/fs/cgroup
    for folder in $folders; do mkdir -p $folder; echo {:.0f} 100000 >$folder/cpu.max; done
    exec "$@")sh",
                                cpus * 100000)) +
         " sh";
}

}  // namespace dnnsweep::testing

#define SKIP_WITHOUT_MOUNT_NAMESPACES()                                                                    \
  if (dnnsweep::testing::Scratch()                                                                         \
          .run(dnnsweep::testing::under_cpu_quota(1) + " grep -q ' /sys/fs/cgroup.* cgroup' /proc/mounts") \
          .status != 0)                                                                                    \
  GTEST_SKIP() << "a cgroup's files cannot be replaced here"
