add_subdirectory(resass)
add_subdirectory(resass-opt)
