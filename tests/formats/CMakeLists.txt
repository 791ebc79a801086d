find_package(OpenSSL REQUIRED COMPONENTS Crypto)

stowtable_test(formats_test
  SOURCES containers_test.cc csv_test.cc export_test.cc frames_test.cc harness.cc
          import_test.cc impostors_test.cc jsonl_test.cc matrix_test.cc parts_test.cc
          row_text_test.cc sample_files_test.cc vocabulary_test.cc word_vectors_test.cc
  LIBRARIES LibArchive::LibArchive OpenSSL::Crypto ZLIB::ZLIB)
target_include_directories(formats_test SYSTEM PRIVATE "${STOWTABLE_JSON_INCLUDE}")
