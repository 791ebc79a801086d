foreach(name basic demo replica trainer)
  add_executable(example_${name} ${name}.cc)
  target_link_libraries(example_${name} PRIVATE stowtable::stowtable)
  # The work is done in the library, so these need not take long to compile.
  target_compile_options(example_${name} PRIVATE -O0)
endforeach()

add_executable(example_c basic.c)
target_link_libraries(example_c PRIVATE stowtable::c)
