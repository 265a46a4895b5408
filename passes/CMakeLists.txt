add_subdirectory(meaning)
add_subdirectory(recovery)
add_subdirectory(schedule)
