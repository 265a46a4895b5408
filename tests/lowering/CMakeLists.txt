resass_unit_test(lowering-test SOURCES CompileTest.cpp ReuseTest.cpp WorkOrderTest.cpp
  LINK resass-lowering)
target_precompile_headers(lowering-test REUSE_FROM resass-mlir-headers)
# The precompiled header was made for position-independent library code.
target_compile_options(lowering-test PRIVATE -fPIC)
target_compile_definitions(lowering-test PRIVATE
  RESASS_TEST_INPUTS="${PROJECT_SOURCE_DIR}/tests/Inputs/")
