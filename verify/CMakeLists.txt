add_subdirectory(cases)
add_subdirectory(gpu)
add_subdirectory(model)
add_subdirectory(machine)

resass_mlir_library(resass-verify
  SOURCES
    Comparison.cpp
    Relaunch.cpp
    Runnable.cpp
    Verify.cpp
    exact/Expected.cpp
    exact/Interpreter.cpp
    exact/Judge.cpp
    exact/Tiles.cpp
    exact/Wide.cpp
    launches/Evaluator.cpp
    launches/Footprint.cpp
    launches/MadeCase.cpp
    launches/Masks.cpp
    launches/Patterns.cpp
    launches/Plan.cpp
    launches/Roles.cpp
    launches/Search.cpp
  LINK resass-accuracy resass-cases resass-machine resass-meaning resass-recovery resass-sidecar)
