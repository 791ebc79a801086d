stowtable_test(view_test LABEL concurrent SOURCES follower_test.cc live_view_test.cc)
# These fork, which ThreadSanitizer does not follow.
stowtable_test(view_processes_test SOURCES processes_test.cc)
