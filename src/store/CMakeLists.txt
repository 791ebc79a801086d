target_sources(stowtable PRIVATE auto_snapshots.cc diff.cc view.cc)
