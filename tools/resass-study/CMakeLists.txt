find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

# The runtime as a prepared study carries it: the same objects, linked so as to name no path of the
# machine that built them.
set(portable ${PROJECT_BINARY_DIR}/lib/resass/portable)
get_target_property(libraries resass_runtime LINK_LIBRARIES)
get_target_property(options resass_runtime LINK_OPTIONS)
add_library(resass-portable-runtime SHARED $<TARGET_OBJECTS:resass_runtime>)
target_link_libraries(resass-portable-runtime PRIVATE ${libraries})
target_link_options(resass-portable-runtime PRIVATE ${options} LINKER:--strip-all)
set_target_properties(resass-portable-runtime PROPERTIES
  OUTPUT_NAME resass_runtime SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${portable}
  LINKER_LANGUAGE CXX SKIP_BUILD_RPATH ON INSTALL_RPATH "")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # conda's GCC adds its own folder to every search path. Its built-in rules don't.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -dumpspecs
    OUTPUT_FILE ${CMAKE_CURRENT_BINARY_DIR}/built-in.specs COMMAND_ERROR_IS_FATAL ANY)
  target_link_options(resass-portable-runtime PRIVATE
    -specs=${CMAKE_CURRENT_BINARY_DIR}/built-in.specs)
endif()
configure_file(${PROJECT_SOURCE_DIR}/LICENSE.txt ${portable}/LICENSE.txt COPYONLY)
configure_file(THIRD-PARTY.txt ${portable}/THIRD-PARTY.txt COPYONLY)

set(python ${Python3_EXECUTABLE})
set(packages ${PROJECT_SOURCE_DIR}/python)
configure_file(resass-study.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/resass-study @ONLY)
add_custom_target(resass-study DEPENDS resass resass_runtime resass-portable-runtime)
