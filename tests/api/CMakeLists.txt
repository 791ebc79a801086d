stowtable_test(api_test SOURCES
  backup_test.cc budget_test.cc catalog_test.cc contention_test.cc cursor_test.cc disk_space_test.cc
  expiry_test.cc load_test.cc
  model_test.cc narrowing_test.cc one_key_test.cc open_test.cc restore_test.cc rows_test.cc
  stats_test.cc update_test.cc)
stowtable_test(surroundings_test SOURCES full_disk_test.cc surroundings_test.cc)
# Replaces operator new, so it keeps to itself.
stowtable_test(allocation_test SOURCES allocation_test.cc)
stowtable_test(race_test LABEL concurrent SOURCES race_test.cc redefine_test.cc
  transaction_test.cc)
stowtable_test(waiting_test LABEL concurrent SOURCES expiry_pace_test.cc interrupt_test.cc)
stowtable_test(shrink_test LABEL concurrent SOURCES shrink_test.cc)
