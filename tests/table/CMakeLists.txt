stowtable_test(table_test LABEL concurrent SOURCES cache_test.cc race_test.cc)
