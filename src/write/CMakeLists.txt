target_sources(stowtable PRIVATE
  back_pressure.cc committer.cc draft.cc load.cc)
