target_sources(stowtable PRIVATE batch.cc codec.cc definition.cc source.cc types.cc)
