# Defines xesim::xesim, the shared library, and xesim::static.

if(TARGET xesim::xesim)
  return()
endif()
get_filename_component(_xesim_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(xesim::xesim SHARED IMPORTED)
set_target_properties(xesim::xesim PROPERTIES
  IMPORTED_LOCATION "${_xesim_prefix}/lib/libxesim.so.0"
  IMPORTED_SONAME libxesim.so.0
  INTERFACE_INCLUDE_DIRECTORIES "${_xesim_prefix}/include")

add_library(xesim::static STATIC IMPORTED)
set_target_properties(xesim::static PROPERTIES
  IMPORTED_LOCATION "${_xesim_prefix}/lib/libxesim.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_xesim_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m")

unset(_xesim_prefix)
