target_sources(stowtable PRIVATE
  directory.cc holder.cc recover.cc restore.cc salvage.cc saved_tables.cc
  store_file.cc)
