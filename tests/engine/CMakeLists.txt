stowtable_test(engine_test LABEL concurrent SOURCES table_set_test.cc)
