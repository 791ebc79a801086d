target_sources(stowtable PRIVATE buckets.cc sparse.cc tables.cc tensor.cc)
