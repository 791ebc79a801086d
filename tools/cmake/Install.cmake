# `cmake --install`, and the .deb that `cpack` makes of the command.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/stowtable")
install(TARGETS stowtable stowtable_c EXPORT stowtable-targets
  ARCHIVE COMPONENT library
  LIBRARY COMPONENT library
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/stowtable TYPE INCLUDE COMPONENT library)
install(EXPORT stowtable-targets NAMESPACE stowtable:: FILE stowtableTargets.cmake
  DESTINATION "${package_dir}" COMPONENT library)
write_basic_package_version_file(stowtableConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/stowtableConfig.cmake
              "${PROJECT_BINARY_DIR}/stowtableConfigVersion.cmake"
  DESTINATION "${package_dir}" COMPONENT library)

# The pkg-config file finds the prefix from its own folder, so that the
# installation can be moved. Under an absolute libdir that folder says nothing of
# the prefix, which `cmake --install` may yet change, so that fills it in.
set(pc_dir "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
if(IS_ABSOLUTE "${pc_dir}")
  set(pc_prefix "@absolute_prefix@")
else()
  set(up "/")
  cmake_path(RELATIVE_PATH up BASE_DIRECTORY "/${pc_dir}")
  set(pc_prefix "\${pcfiledir}/${up}")
endif()
set(pc_includedir "\${prefix}")
cmake_path(APPEND pc_includedir "${CMAKE_INSTALL_INCLUDEDIR}")
set(pc_file "${PROJECT_BINARY_DIR}/stowtable_c.pc")
configure_file(tools/cmake/stowtable_c.pc.in "${pc_file}.in" @ONLY)
install(CODE "
  get_filename_component(absolute_prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
  configure_file(\"${pc_file}.in\" \"${pc_file}\" @ONLY)" COMPONENT library)
install(FILES "${pc_file}" DESTINATION "${pc_dir}" COMPONENT library)
# As with find_package, the project's name finds it too.
install(FILES "${pc_file}" DESTINATION "${pc_dir}" RENAME stowtable.pc COMPONENT library)

if(TARGET stowtable_cli)
  install(TARGETS stowtable_cli RUNTIME COMPONENT command)
  install(DIRECTORY docs/ TYPE DOC COMPONENT command)
endif()

if(TARGET stowtable_cli AND PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};stowtable;command;/")
  set(CPACK_PACKAGE_CONTACT "The stowtable project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION database)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "The stowtable command imports, exports, snapshots and repairs stores.")
  include(CPack)
endif()
