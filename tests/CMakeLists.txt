find_package(GTest REQUIRED)
find_program(RESASS_LIT lit REQUIRED)

# resass_unit_test(NAME SOURCES file... LINK target...)
function(resass_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} GTest::gmock_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

add_subdirectory(isa)
add_subdirectory(lifter)
add_subdirectory(sass)
add_subdirectory(recovery)
add_subdirectory(lowering)
add_subdirectory(runtime)
add_subdirectory(publish)
add_subdirectory(cases)
add_subdirectory(gpu)

add_test(NAME lit
  COMMAND ${RESASS_LIT} -v --param build=${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
