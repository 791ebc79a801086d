target_sources(stowtable PRIVATE
  catalog.cc changes.cc fold.cc folded_rows.cc ingestion.cc journal.cc
  journal_layers.cc rocks/database.cc rocks/disk_reserve.cc
  rocks/folder_watch.cc rocks/guarded_env.cc rocks/settings.cc seal.cc
  table_view.cc upkeep.cc)
