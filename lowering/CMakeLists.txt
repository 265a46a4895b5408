resass_mlir_library(resass-lowering
  SOURCES Assembly.cpp Choice.cpp Compile.cpp Copies.cpp DistributeTiles.cpp Entries.cpp
          GlobalMemory.cpp Launch.cpp LowerScalars.cpp LowerThread.cpp Messages.cpp Options.cpp Polynomial.cpp
          ProductEntries.cpp Products.cpp Ptx.cpp Ptxas.cpp Reads.cpp Rings.cpp ScalarAssembly.cpp ScoreWork.cpp Tiles.cpp Tuning.cpp
  LINK resass-schedule resass-sidecar nlohmann_json::nlohmann_json)
target_sources(resass-lowering PRIVATE Formula.cpp Overlap.cpp Regions.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tuning.json)
file(READ tuning.json tuning)
file(CONFIGURE OUTPUT tuning.json.inc CONTENT "R\"json(@tuning@)json\"\n" @ONLY)
# These come last in a unity build, as the namespace `isa` hides the function of that name.
target_sources(resass-lowering PRIVATE HeldFactors.cpp Origins.cpp Reorder.cpp
  Retime.cpp Reuse.cpp)
find_package(Threads REQUIRED)
target_link_libraries(resass-lowering PUBLIC resass-flow PRIVATE Threads::Threads)
resass_tablegen(resass-lowering Passes.td Passes.h.inc "-gen-pass-decls -name Lowering")

find_program(RESASS_TOOLCHAIN_PTXAS ptxas)
set_source_files_properties(Ptxas.cpp PROPERTIES
  COMPILE_DEFINITIONS RESASS_BUILD_PTXAS="${RESASS_TOOLCHAIN_PTXAS}")

add_subdirectory(recompile)
