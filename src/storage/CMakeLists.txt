target_sources(stowtable PRIVATE
  catalog.cc changes.cc database.cc disk_reserve.cc fold.cc folded_rows.cc
  folder_watch.cc guarded_env.cc identity.cc ingestion.cc journal.cc rocks.cc
  seal.cc table_view.cc upkeep.cc)
