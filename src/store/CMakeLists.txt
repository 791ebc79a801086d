target_sources(stowtable PRIVATE
  any_table.cc auto_snapshots.cc background.cc backlog.cc cache.cc commit.cc
  cursor.cc diff.cc directory.cc draft.cc engine.cc expiry.cc holder.cc
  live_table.cc loader.cc prometheus.cc recover.cc restore.cc salvage.cc
  saved_tables.cc store.cc sweep.cc table_set.cc view.cc warming.cc writes.cc)
