add_library(resass-cases STATIC
  Array.cpp Compare.cpp Generate.cpp Npy.cpp Parameters.cpp Read.cpp ReadParameter.cpp Write.cpp)
target_link_libraries(resass-cases PUBLIC resass-container PRIVATE nlohmann_json::nlohmann_json)
# Cases are small, and the JSON library is slow to optimize.
set_source_files_properties(Read.cpp ReadParameter.cpp Write.cpp PROPERTIES
  COMPILE_OPTIONS ${RESASS_SLOW_TO_OPTIMIZE})
# Generated contents must be the same on every machine.
set_source_files_properties(Generate.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
