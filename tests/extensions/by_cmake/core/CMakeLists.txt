configure_file(factor.h.in factor.h)
add_library(core STATIC factor.cpp)
target_compile_definitions(core PRIVATE OFFSET=1)
target_include_directories(core PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
