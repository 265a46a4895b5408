resass_mlir_library(resass-commands
  SOURCES
    Assemble.cpp
    Convert.cpp
    ConvertAll.cpp
    Diff.cpp
    DiffBuild.cpp
    DiffLimits.cpp
    DiffMarkdown.cpp
    DiffText.cpp
    Disasm.cpp
    Explain.cpp
    Extract.cpp
    FitCosts.cpp
    Input.cpp
    Launched.cpp
    Lift.cpp
    List.cpp
    Port.cpp
    ProgressBar.cpp
    Recompile.cpp
    Replace.cpp
    Summary.cpp
    Verify.cpp
  LINK
    resass-diff
    resass-exec-files
    resass-port
    resass-publish
    resass-recompile
    resass-recovery
    resass-sass
    resass-verify)

add_executable(resass Main.cpp)
target_compile_definitions(resass PRIVATE RESASS_VERSION="${PROJECT_VERSION}")
target_link_libraries(resass PRIVATE resass-commands CLI11::CLI11)
