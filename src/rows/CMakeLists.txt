target_sources(stowtable PRIVATE
  batch.cc merge.cc sorted_rows.cc sorter.cc source.cc spill.cc)
