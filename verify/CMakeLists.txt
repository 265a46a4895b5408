add_subdirectory(cases)
add_subdirectory(gpu)
add_subdirectory(model)
add_subdirectory(machine)
