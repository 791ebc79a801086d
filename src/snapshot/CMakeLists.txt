target_sources(stowtable PRIVATE
  block_reader.cc block_writer.cc chain.cc folder.cc format.cc hash_index.cc
  part_find.cc part_scan.cc series.cc snapshot_file.cc snapshot_writer.cc)
