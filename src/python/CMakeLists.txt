# What a wheel holds. Built only by pip; see pyproject.toml.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS
  calls.cc command.cc commits.cc convert.cc dlpack.cc embeddings.cc events.cc
  formats.cc module.cc ops.cc parquet.cc stores.cc tables.cc)
target_link_libraries(_core PRIVATE stowtable_c_objects stowtable_cli_objects)
# The module is also the C library, under that library's soname. Code that links
# either, such as the TensorFlow op, therefore binds to the loaded module, and a
# process has one engine and one registry of open stores.
get_target_property(abi_major stowtable_c SOVERSION)
target_link_options(_core PRIVATE "LINKER:-soname,libstowtable_c.so.${abi_major}")

install(TARGETS _core LIBRARY DESTINATION stowtable)
install(FILES "${PROJECT_SOURCE_DIR}/include/stowtable/c.h"
  DESTINATION stowtable/include/stowtable)
install(FILES _stowtable_command.py DESTINATION .)
