add_executable(resass-generate-ops GenerateOps.cpp)
target_link_libraries(resass-generate-ops PRIVATE resass-isa)
set_target_properties(resass-generate-ops PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(instructions ${CMAKE_CURRENT_BINARY_DIR}/Instructions.td)
add_custom_command(OUTPUT ${instructions}
  COMMAND resass-generate-ops ${instructions}
  DEPENDS resass-generate-ops)

resass_mlir_library(resass-sass
  SOURCES
    Assemble.cpp Image.cpp InstructionOp.cpp Instructions.cpp Lift.cpp Parse.cpp
    ParseFields.cpp Print.cpp Sass.cpp Text.cpp Verify.cpp VerifyRegisters.cpp
  LINK resass-dialect-support resass-flow)
# These ops only forward to shared code, and optimizing them would take a minute.
set_source_files_properties(Instructions.cpp PROPERTIES
  COMPILE_OPTIONS ${RESASS_SLOW_TO_OPTIMIZE} SKIP_PRECOMPILE_HEADERS ON)
resass_tablegen(resass-sass SassBase.td
  SassInterfaces.h.inc -gen-op-interface-decls
  SassInterfaces.cpp.inc -gen-op-interface-defs)
resass_tablegen(resass-sass Sass.td
  SassDialect.h.inc -gen-dialect-decls
  SassDialect.cpp.inc -gen-dialect-defs
  SassTypes.h.inc "-gen-typedef-decls -typedefs-dialect=sass"
  SassTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=sass"
  SassAttributes.h.inc "-gen-attrdef-decls -attrdefs-dialect=sass"
  SassAttributes.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=sass"
  SassOps.h.inc -gen-op-decls
  SassOps.cpp.inc -gen-op-defs)
resass_tablegen(resass-sass ${instructions}
  Instructions.h.inc -gen-op-decls
  Instructions.cpp.inc -gen-op-defs)
