add_subdirectory(resass)
add_subdirectory(resass-opt)
add_subdirectory(resass-replay)
add_subdirectory(resass-study)
