resass_unit_test(diff-tests SOURCES EditsTest.cpp PartsTest.cpp TermsTest.cpp LINK resass-diff)
target_compile_options(diff-tests PRIVATE -O0)
