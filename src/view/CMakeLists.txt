target_sources(stowtable PRIVATE
  cursor.cc diff.cc view_state.cc)
