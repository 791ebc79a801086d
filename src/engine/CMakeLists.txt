target_sources(stowtable PRIVATE
  auto_snapshots.cc engine.cc housekeeper.cc sweep.cc sweeper.cc table_set.cc)
