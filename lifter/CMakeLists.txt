add_subdirectory(isa)
add_subdirectory(container)
add_subdirectory(flow)
