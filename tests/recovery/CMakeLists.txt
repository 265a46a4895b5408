add_executable(resass-patch Patch.cpp)
target_link_libraries(resass-patch PRIVATE resass-container resass-isa)
set_target_properties(resass-patch PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

resass_unit_test(symbolic-tests SOURCES SymbolicTest.cpp LINK resass-symbolic)
