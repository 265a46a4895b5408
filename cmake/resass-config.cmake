# find_package(resass [COMPONENTS runtime lifter]) defines resass::runtime and resass::lifter.

include(CMakeFindDependencyMacro)

if(NOT resass_FIND_COMPONENTS)
  set(resass_FIND_COMPONENTS runtime lifter)
endif()
foreach(resass_component IN LISTS resass_FIND_COMPONENTS)
  if(resass_component STREQUAL "lifter")
    find_dependency(OpenSSL COMPONENTS Crypto)
  endif()
  if(resass_component MATCHES "^(runtime|lifter)$")
    include("${CMAKE_CURRENT_LIST_DIR}/${resass_component}.cmake")
    set(resass_${resass_component}_FOUND TRUE)
  elseif(resass_FIND_REQUIRED_${resass_component})
    set(resass_FOUND FALSE)
    set(resass_NOT_FOUND_MESSAGE "resass has the components runtime and lifter, not ${resass_component}")
  endif()
endforeach()
