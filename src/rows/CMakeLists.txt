target_sources(stowtable PRIVATE
  batch.cc sorted_rows.cc sorter.cc source.cc)
