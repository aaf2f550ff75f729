cmake_minimum_required(VERSION 3.1 FATAL_ERROR)
project(scaling LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 14)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Torch 1.2 REQUIRED)

add_subdirectory(core)
add_library(scaling SHARED ops.cpp)
target_link_libraries(scaling core "${TORCH_LIBRARIES}" m)
