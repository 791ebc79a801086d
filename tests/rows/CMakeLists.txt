stowtable_test(rows_test SOURCES batch_test.cc merge_policy_test.cc sorter_test.cc source_test.cc)
