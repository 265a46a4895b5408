find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

set(environment RESASS_BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_SOURCE_DIR}/python)
add_test(NAME study COMMAND Python3::Interpreter -B -m unittest discover
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME study-gpu COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/on_gpu.py)
set_tests_properties(study study-gpu PROPERTIES ENVIRONMENT "${environment}")
set_tests_properties(study-gpu PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)
