resass_mlir_library(resass-thread SOURCES Async.cpp Machine.cpp Thread.cpp)
resass_dialect(resass-thread Thread)
foreach(group Async Machine)
  resass_tablegen(resass-thread ${group}.td
    ${group}Enums.h.inc -gen-enum-decls
    ${group}Enums.cpp.inc -gen-enum-defs
    ${group}Ops.h.inc -gen-op-decls
    ${group}Ops.cpp.inc -gen-op-defs)
endforeach()
