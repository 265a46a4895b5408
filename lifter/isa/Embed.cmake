# Script: writes OUTPUT, a source file that holds each of the description's FILES without comments.

set(entries "")
foreach(file IN LISTS FILES)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(REGEX REPLACE "#[^\n]*" "" text "${text}")
  string(APPEND entries "    {\"${name}\", R\"isa(${text})isa\"},\n")
endforeach()

file(WRITE ${OUTPUT} "// Generated from lifter/isa/families.
#include \"lifter/isa/Description.h\"

std::span<const resass::isa::FamilyFile> resass::isa::familyFiles() {
  static constexpr FamilyFile files[] = {
${entries}  };
  return files;
}
")
