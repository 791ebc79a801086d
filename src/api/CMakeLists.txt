target_sources(stowtable PRIVATE
  any_table.cc loader.cc store.cc writes.cc)
