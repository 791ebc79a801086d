target_sources(stowtable PRIVATE
  catalog.cc csv.cc csv_doubts.cc csv_rows.cc element.cc escape.cc export.cc
  import.cc input.cc json.cc jsonl.cc matrix.cc npy.cc output.cc prometheus.cc
  raw.cc row_sink.cc row_text.cc safetensors.cc source.cc vocab.cc word_vectors.cc)
target_include_directories(stowtable SYSTEM PRIVATE
  "${STOWTABLE_FAST_FLOAT_INCLUDE}" "${STOWTABLE_JSON_INCLUDE}")
