target_sources(stowtable PRIVATE
  batch.cc codec.cc definition.cc sorted_rows.cc sorter.cc source.cc types.cc)
