# resass_interposer(NAME) builds the library that resass-exec preloads.
function(resass_interposer name)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(sources
    Attach.cpp CacheUser.cpp Check.cpp CheckAllocations.cpp CheckRows.cpp Code.cpp Decompress.cpp
    Determinism.cpp Dlsym.cpp FolderUser.cpp Footprint.cpp GraphHooks.cpp Graphs.cpp Hooks.cpp
    Launch.cpp LaunchHooks.cpp LoadedConversion.cpp LoadHooks.cpp Meter.cpp Origin.cpp Ports.cpp
    Process.cpp Race.cpp Recorder.cpp Registry.cpp Replacer.cpp Route.cpp Sha256.cpp Suspect.cpp
    Timer.cpp)
  list(TRANSFORM sources PREPEND ${folder}/)
  add_library(${name} MODULE ${sources})
  target_include_directories(${name} SYSTEM PRIVATE
    ${RESASS_CUDA_INCLUDE_DIR} ${RESASS_LZ4_INCLUDE} ${RESASS_ZSTD_INCLUDE} ${OPENSSL_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE resass-accuracy resass-container resass-driver resass-exec-files)
  # It enters every process that the program starts, so it needs the C library alone. Its own
  # lookups of driver functions must not find its hooks.
  target_link_options(${name} PRIVATE -pthread LINKER:--version-script=${folder}/exports.map
    LINKER:--as-needed LINKER:--no-undefined LINKER:--gc-sections LINKER:-Bsymbolic
    LINKER:--wrap=dlsym)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${folder}/exports.map BUILD_RPATH $ORIGIN)
endfunction()

resass_interposer(resass_exec)
target_link_libraries(resass_exec PRIVATE resass-kernel resass-ledger)
target_link_options(resass_exec PRIVATE -static-libstdc++ -static-libgcc)
