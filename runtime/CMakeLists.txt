add_subdirectory(sidecar)
