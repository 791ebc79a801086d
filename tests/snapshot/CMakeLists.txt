add_library(stowtable_fake_table STATIC fake_table.cc)
target_link_libraries(stowtable_fake_table PUBLIC stowtable_test_support)
target_precompile_headers(stowtable_fake_table REUSE_FROM stowtable_test_headers)

stowtable_test(snapshot_test LIBRARIES stowtable_fake_table
  SOURCES auto_snapshots_test.cc chain_test.cc damage_test.cc diff_test.cc
          file_test.cc folder_test.cc with_store_test.cc)
stowtable_test(snapshot_readers_test LABEL concurrent LIBRARIES stowtable_fake_table
  SOURCES readers_test.cc)
