target_sources(stowtable PRIVATE
  cache.cc cached_table.cc warmer.cc)
