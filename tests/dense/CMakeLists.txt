stowtable_test(dense_test SOURCES dense_table_test.cc)
