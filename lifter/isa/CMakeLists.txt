set(families operands integer float uniform half convert move matrix tensor memory atomic async texture control)
list(TRANSFORM families REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/families/\\0.isa")
add_custom_command(OUTPUT Families.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${families}" -DOUTPUT=Families.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake
  DEPENDS ${families} Embed.cmake
  VERBATIM)

add_library(resass-isa STATIC
  CountRules.cpp
  Decode.cpp
  Description.cpp
  Encode.cpp
  Expander.cpp
  FormBuilder.cpp
  Instruction.cpp
  Parse.cpp
  Print.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/Families.cpp)
