resass_unit_test(cases-test SOURCES CasesTest.cpp LINK resass-cases)
target_compile_options(cases-test PRIVATE -O0)
