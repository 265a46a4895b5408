# What `cmake --install` installs. See docs/guide/install.md.
# The programs look for their libraries in `lib`, whatever the system's custom.

include(CMakePackageConfigHelpers)
set(package_folder lib/cmake/resass)

set(programs resass resass-exec resass-opt resass-replay)
set_target_properties(${programs} resass_exec resass_runtime PROPERTIES
  INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs} DESTINATION bin)
install(TARGETS resass_exec DESTINATION lib)

install(DIRECTORY python/resass DESTINATION ${python_folder}
  FILES_MATCHING PATTERN *.py PATTERN py.typed PATTERN __pycache__ EXCLUDE)
block()
  set(python ${Python3_EXECUTABLE})
  set(packages $RESASS_PREFIX/${python_folder})
  configure_file(tools/resass-study/resass-study.in installed/resass-study @ONLY)
endblock()
install(PROGRAMS ${PROJECT_BINARY_DIR}/installed/resass-study DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/resass DESTINATION lib)

install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE.txt README.md DESTINATION share/doc/resass)
install(DIRECTORY docs examples DESTINATION share/doc/resass)

include(${CMAKE_CURRENT_LIST_DIR}/Wheel.cmake)

# The CMake package. Headers keep the paths that they have in the checkout.
add_library(resass-lifter INTERFACE)
target_link_libraries(resass-lifter INTERFACE resass-flow)
target_compile_features(resass-lifter INTERFACE cxx_std_20)
set_target_properties(resass-lifter PROPERTIES EXPORT_NAME lifter)
set_target_properties(resass_runtime PROPERTIES EXPORT_NAME runtime)
install(TARGETS resass_runtime EXPORT runtime DESTINATION lib INCLUDES DESTINATION include/resass)
install(TARGETS resass-lifter resass-container resass-flow resass-isa resass-support
  EXPORT lifter DESTINATION lib INCLUDES DESTINATION include/resass)
install(FILES runtime/resass.h DESTINATION include/resass/runtime)
install(DIRECTORY lifter support DESTINATION include/resass
  FILES_MATCHING PATTERN *.h PATTERN families EXCLUDE)
install(EXPORT runtime NAMESPACE resass:: DESTINATION ${package_folder})
install(EXPORT lifter NAMESPACE resass:: DESTINATION ${package_folder})
write_basic_package_version_file(installed/resass-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES cmake/resass-config.cmake ${PROJECT_BINARY_DIR}/installed/resass-config-version.cmake
  DESTINATION ${package_folder})
