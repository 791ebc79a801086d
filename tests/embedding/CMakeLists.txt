stowtable_test(embedding_test LABEL concurrent
  SOURCES initial_values_test.cc lookup_test.cc optimizer_test.cc step_test.cc)
