# Helpers for the targets that use MLIR. They share one precompiled header and the shared libMLIR.

find_package(MLIR REQUIRED CONFIG)
find_program(RESASS_TBLGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

add_library(resass-mlir INTERFACE)
target_include_directories(resass-mlir SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_link_libraries(resass-mlir INTERFACE MLIR LLVM)
# This code mostly calls into libMLIR, so -O2 would add build time and no speed.
target_compile_options(resass-mlir INTERFACE $<$<CONFIG:Release>:-O1>)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/MlirHeaders.cpp CONTENT "")
add_library(resass-mlir-headers OBJECT ${PROJECT_BINARY_DIR}/MlirHeaders.cpp)
target_link_libraries(resass-mlir-headers PRIVATE resass-mlir)
target_precompile_headers(resass-mlir-headers PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/LLVMIR/NVVMDialect.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/IR/Builders.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/IRMapping.h>
  <mlir/IR/ImplicitLocOpBuilder.h>
  <mlir/IR/Matchers.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <llvm/ADT/TypeSwitch.h>)

# resass_mlir_library(NAME SOURCES file... [LINK target...])
function(resass_mlir_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC resass-mlir ${ARG_LINK})
  target_precompile_headers(${name} REUSE_FROM resass-mlir-headers)
endfunction()

# resass_tablegen(TARGET FILE.td OUTPUT "FLAGS" [OUTPUT "FLAGS"...]) generates files for TARGET.
function(resass_tablegen target source)
  cmake_path(ABSOLUTE_PATH source)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${output})
    add_custom_command(OUTPUT ${output}
      COMMAND ${RESASS_TBLGEN} ${flags} ${includes} -I${PROJECT_SOURCE_DIR} -I${PROJECT_BINARY_DIR}
              ${source} --write-if-changed -o ${output} -d ${output}.d
      DEPENDS ${source}
      DEPFILE ${output}.d)
    target_sources(${target} PRIVATE ${output})
  endwhile()
endfunction()

# resass_dialect(TARGET Name) generates the dialect, enums, types and ops of Name.td.
function(resass_dialect target name)
  string(TOLOWER ${name} dialect)
  resass_tablegen(${target} ${name}.td
    ${name}Dialect.h.inc "-gen-dialect-decls -dialect=${dialect}"
    ${name}Dialect.cpp.inc "-gen-dialect-defs -dialect=${dialect}"
    ${name}Enums.h.inc -gen-enum-decls
    ${name}Enums.cpp.inc -gen-enum-defs
    ${name}Types.h.inc "-gen-typedef-decls -typedefs-dialect=${dialect}"
    ${name}Types.cpp.inc "-gen-typedef-defs -typedefs-dialect=${dialect}"
    ${name}Ops.h.inc -gen-op-decls
    ${name}Ops.cpp.inc -gen-op-defs)
endfunction()
