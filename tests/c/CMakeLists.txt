add_executable(c_test c_test.c)
set_target_properties(c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(c_test PRIVATE -Wpedantic)
target_link_libraries(c_test PRIVATE stowtable::c)
if(STOWTABLE_SANITIZE)
  # Only the C++ driver links the part of UBSan that the library needs.
  set_target_properties(c_test PROPERTIES LINKER_LANGUAGE CXX)
endif()
add_test(NAME C.Interface COMMAND c_test)

add_test(NAME C.ExportsExactlyTheHeader COMMAND "${CMAKE_COMMAND}"
  "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:stowtable_c>"
  "-DHEADER=${PROJECT_SOURCE_DIR}/include/stowtable/c.h"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake")
set_tests_properties(C.Interface C.ExportsExactlyTheHeader PROPERTIES
  LABELS unit TIMEOUT 600)
