# Stands in for torch's package, which needs a CUDA toolkit wherever torch was built with one.
# The builder adds torch's headers and libraries itself.
foreach(name torch torch_cpu torch_cuda torch_library c10 c10_cuda)
  if(NOT TARGET ${name})
    add_library(${name} INTERFACE IMPORTED)
  endif()
endforeach()
set(TORCH_FOUND TRUE)
set(TORCH_LIBRARY torch)
set(TORCH_LIBRARIES torch)
set(TORCH_INCLUDE_DIRS "${TORCH_INSTALL_PREFIX}/include")
set(TORCH_CXX_FLAGS "")
