# A project that uses an installed resass.
cmake_minimum_required(VERSION 3.25)
project(user C CXX)

find_package(resass 0.1 REQUIRED)
add_executable(load ../../runtime/Load.c)
target_link_libraries(load PRIVATE resass::runtime)
add_executable(first First.cpp)
target_link_libraries(first PRIVATE resass::lifter)
