stowtable_test(batch_test
  SOURCES batch_test.cc codec_test.cc definition_test.cc sorter_test.cc source_test.cc types_test.cc)
