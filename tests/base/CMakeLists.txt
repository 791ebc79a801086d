stowtable_test(base_test SOURCES mutex_test.cc)
stowtable_test(bypass_test LABEL concurrent SOURCES bypass_test.cc)
