stowtable_test(storage_test LABEL concurrent LIBRARIES RocksDB::rocksdb-shared
  SOURCES database_test.cc journal_test.cc pieces_test.cc runs_test.cc)
