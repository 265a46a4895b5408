find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

add_test(NAME docs COMMAND Python3::Interpreter -B tests/docs/check_guides.py CONTRIBUTING.md docs
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(docs PROPERTIES ENVIRONMENT RESASS_BUILD=${PROJECT_BINARY_DIR})
