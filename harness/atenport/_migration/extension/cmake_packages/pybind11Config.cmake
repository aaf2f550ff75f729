# Stands in for pybind11's package. An extension has to use the copy among torch's headers.
foreach(name pybind11 module headers)
  if(NOT TARGET pybind11::${name})
    add_library(pybind11::${name} INTERFACE IMPORTED)
  endif()
endforeach()

function(pybind11_add_module name)
  cmake_parse_arguments(GIVEN "MODULE;SHARED;EXCLUDE_FROM_ALL;NO_EXTRAS;SYSTEM;THIN_LTO;OPT_SIZE" "" "" ${ARGN})
  add_library(${name} MODULE ${GIVEN_UNPARSED_ARGUMENTS})
  set_target_properties(${name} PROPERTIES PREFIX "")
endfunction()
