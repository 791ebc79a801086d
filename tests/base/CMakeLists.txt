stowtable_test(base_test SOURCES mutex_test.cc)
