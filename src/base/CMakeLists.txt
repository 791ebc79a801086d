target_sources(stowtable PRIVATE file.cc fork.cc hash.cc pooled_file.cc status.cc worker.cc)
