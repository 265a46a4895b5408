add_executable(resass-replay Main.cpp Replay.cpp Side.cpp Trial.cpp)
target_compile_definitions(resass-replay PRIVATE RESASS_VERSION="${PROJECT_VERSION}")
target_link_libraries(resass-replay PRIVATE resass-cases resass-gpu CLI11::CLI11)
resass_gpu_host_program(resass-replay)
