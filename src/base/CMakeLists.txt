target_sources(stowtable PRIVATE file.cc fork.cc hash.cc status.cc worker.cc)
