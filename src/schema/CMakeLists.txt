target_sources(stowtable PRIVATE
  codec.cc definition.cc types.cc)
