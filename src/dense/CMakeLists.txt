target_sources(stowtable PRIVATE dense_table.cc find.cc pages.cc rows.cc)
