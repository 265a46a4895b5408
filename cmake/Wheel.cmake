# `resass-static` is the wheel's `resass`: the same objects, linked with only those parts of MLIR,
# LLVM and libarchive that they use. As shared libraries, these would take 380 MB.

# link_statically(TARGET SHARED ARCHIVE...): where TARGET brings SHARED into resass-static, it
# brings the archives instead.
function(link_statically target shared)
  set(group ${PROJECT_BINARY_DIR}/static/lib${target}-group.a)
  list(JOIN ARGN "\" \"" archives)
  file(CONFIGURE OUTPUT ${group} CONTENT "GROUP(\"${archives}\")\n")
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  list(TRANSFORM libraries REPLACE "${shared}"
    "$<IF:$<BOOL:$<TARGET_PROPERTY:RESASS_STATIC>>,${group},\\0>")
  set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
endfunction()

block()
  set(folder ${LLVM_LIBRARY_DIR})
  file(GLOB llvm ${folder}/libMLIR*.a ${folder}/libLLVM*.a)
  foreach(target resass-mlir resass-symbolic)
    link_statically(${target} "^(MLIR|LLVM)$" ${llvm} ${folder}/libz.so ${RESASS_ZSTD})
  endforeach()
  link_statically(resass-packages "LibArchive::LibArchive" ${folder}/libarchive.a ${folder}/libz.so
    ${folder}/libbz2.so.1.0 ${folder}/liblzma.so.5 ${RESASS_ZSTD} ${OPENSSL_CRYPTO_LIBRARY})
endblock()

add_executable(resass-static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:resass>)
target_link_libraries(resass-static PRIVATE resass-commands CLI11::CLI11)
target_link_options(resass-static PRIVATE -pthread LINKER:--gc-sections LINKER:--as-needed)
set_target_properties(resass-static PROPERTIES RESASS_STATIC ON LINKER_LANGUAGE CXX
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static)
