target_sources(stowtable PRIVATE
  dense_table.cc find.cc mapping.cc row_array.cc)
