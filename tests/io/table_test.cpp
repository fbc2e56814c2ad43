#include "suite/io/table.hpp"

#include <gtest/gtest.h>

namespace dnnsweep {
namespace {

TEST(Table, AlignsByCharactersAndLeavesOutEmptyColumns) {
  const Table table{{{"name"}, {"note"}, {"ms", Align::right}}, {{"é", "", "1.5"}, {"longer", "", "12.5"}}};
  EXPECT_EQ(table.text(),
            "name      ms\n"
            "------  ----\n"
            "é        1.5\n"
            "longer  12.5\n");
  EXPECT_EQ(Table{table.columns}.text(), "");
}

TEST(Table, GivesWhatRowsShareOnceExceptInAPipeAndInCsv) {
  const Table table{{{"host", ColumnRole::label}, {"n", Align::right}, {"note", ColumnRole::note}},
                    {{"a", "1", "too *slow*"}, {"a", "2", "=x|y"}, {"a", "3", "too *slow*"}}};
  EXPECT_EQ(table.text({.width = 40}),
            "a\nn  note\n-  ----\n1  [1]\n2  [2]\n3  [1]\n\n[1] too *slow*\n[2] =x|y\n");
  EXPECT_EQ(table.markdown(), R"(| host | n | note |
|---|--:|---|
| a | 1 | \[1\] |
| a | 2 | =x\|y |
| a | 3 | \[1\] |

\[1\] too \*slow\*
)");
  EXPECT_TRUE(table.text().ends_with("\na     2  =x|y\na     3  too *slow*\n"));
  EXPECT_EQ(table.csv(), "host,n,note\na,1,too *slow*\na,2,'=x|y\na,3,too *slow*\n");
}

TEST(Table, FitsATerminalBySplittingAtAKeyAndByWrappingALabel) {
  Table table{{{"ms", Align::right}, {"device", ColumnRole::key}},
              {{"1", "the first long name"}, {"2", "another long name"}}};
  EXPECT_EQ(table.text({.width = 20}), "the first long name\nms\n--\n 1\n\nanother long name\nms\n--\n 2\n");
  table.columns[1].role = ColumnRole::label;
  EXPECT_EQ(table.text({.width = 20}),
            "ms  device\n--  ----------------\n 1  the first long\n    name\n 2  another long\n    name\n");
}

}  // namespace
}  // namespace dnnsweep
