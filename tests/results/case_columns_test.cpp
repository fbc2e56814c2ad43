// Reading a case from its columns.
#include "suite/results/case_columns.hpp"

#include <gmock/gmock.h>

#include "tests/results/rows.hpp"

namespace dnnsweep {
namespace {

TEST(CaseColumns, GiveACompleteCase) {
  const CsvTable table("a.csv", "model,batch,optimizer,learning_rate\nresnet50,8,SGD,0.5\n", {"model"});
  EXPECT_EQ(CaseColumns(table).read(0).id(),
            "resnet50/output=1000/image=224/batch=8/train/fp32/sgd/learning_rate=0.5/seed=42");
}

TEST(CaseColumns, ReadABooleanAsExcelAndPandasWriteIt) {
  constexpr KeyInfo tied{"tied", ValueType::boolean(), KeyRole::hyperparameter, IdForm::named,
                         DefaultIn::no_id};
  const CsvTable table("a.csv", "model,tied\nfc,TRUE\nfc,False\nfc,\nfc,maybe\n", {"model"});
  const auto read = [&](std::size_t row) {
    return to_text(read_value(tied, table, row, table.find("tied")));
  };
  EXPECT_EQ(read(0), "true");
  EXPECT_EQ(read(1), "false");
  EXPECT_EQ(read(2), "");
  EXPECT_THROW(read(3), ModelError);
}

TEST(Csv, AGraphIsBuiltOnlyForARoundedCount) {
  // Counting the work of this case overflows, so the row can be read only if no graph is built.
  const std::string start =
      "case,backend,status,step_ms,step_flops\n"
      "fc/layers=9/nodes=2000000000/input=2000000000/output=2/batch=2000000000,a,ok,1,";
  EXPECT_EQ(parse_results("a.csv", start + "123456789012345\n").at(0).step_flops, 123456789012345);
  EXPECT_THROW(parse_results("a.csv", start + "1.23457E+14\n"), InputError);
}

}  // namespace
}  // namespace dnnsweep
