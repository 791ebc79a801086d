stowtable_test(engine_test LABEL concurrent SOURCES table_set_test.cc)
stowtable_test(background_test LABEL concurrent SOURCES events_test.cc feed_test.cc)
