stowtable_test(write_test LABEL concurrent
  SOURCES back_pressure_test.cc draft_test.cc write_queue_test.cc)
