target_sources(stowtable PRIVATE
  file.cc fork.cc hash.cc interrupt.cc pooled_file.cc status.cc worker.cc)
