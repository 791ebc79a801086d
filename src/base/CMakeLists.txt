target_sources(stowtable PRIVATE file.cc hash.cc status.cc)
