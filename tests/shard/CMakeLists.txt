stowtable_test(shard_test SOURCES shard_test.cc)
