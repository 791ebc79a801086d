stowtable_test(schema_test SOURCES codec_test.cc definition_test.cc types_test.cc)
