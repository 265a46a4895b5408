add_executable(resass-words Words.cpp)
target_link_libraries(resass-words PRIVATE resass-isa resass-container)
set_target_properties(resass-words PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

resass_unit_test(isa-test SOURCES IsaTest.cpp LINK resass-isa)
