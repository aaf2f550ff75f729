"""Rules for compiler flags, and for shell scripts, Makefiles and CMake files."""
