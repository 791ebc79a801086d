add_library(c_support OBJECT support.c)
target_link_libraries(c_support PUBLIC stowtable::c)
target_compile_options(c_support PUBLIC -Wpedantic)
set_target_properties(c_support PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

function(stowtable_c_test name program)
  add_executable(${program} ${ARGN})
  set_target_properties(${program} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_link_libraries(${program} PRIVATE c_support)
  if(STOWTABLE_SANITIZE)
    # Only the C++ driver links the part of UBSan that the library needs.
    set_target_properties(${program} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  add_test(NAME C.${name} COMMAND ${program})
  set_tests_properties(C.${name} PROPERTIES LABELS unit TIMEOUT 600)
endfunction()

stowtable_c_test(Interface c_test c_test.c)
stowtable_c_test(Callbacks c_callbacks_test callbacks_test.c throwing.cc)
stowtable_c_test(Embedding c_embedding_test embedding_test.c)
stowtable_c_test(Following c_following_test following_test.c)
stowtable_c_test(Reports c_reports_test reports_test.c)
stowtable_c_test(Upkeep c_upkeep_test upkeep_test.c)
stowtable_c_test(Writes c_writes_test writes_test.c)
target_link_libraries(c_callbacks_test PRIVATE Threads::Threads)

add_test(NAME C.ExportsExactlyTheHeader COMMAND "${CMAKE_COMMAND}"
  "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:stowtable_c>"
  "-DHEADER=${PROJECT_SOURCE_DIR}/include/stowtable/c.h"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake")
set_tests_properties(C.ExportsExactlyTheHeader PROPERTIES
  LABELS unit TIMEOUT 600)
