target_sources(stowtable PRIVATE
  reshard.cc shard_of.cc)
