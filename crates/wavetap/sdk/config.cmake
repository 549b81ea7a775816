# find_package(@NAME@) gives the target @NAME@::@NAME@.
get_filename_component(@NAME@_ROOT_DIR "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(@NAME@_INCLUDE_DIR "${@NAME@_ROOT_DIR}/include")
set(@NAME@_LIB_DIR "${@NAME@_ROOT_DIR}/lib")
set(@NAME@_LIBRARIES @NAME@::@NAME@)

if(NOT TARGET @NAME@::@NAME@)
  add_library(@NAME@::@NAME@ SHARED IMPORTED)
  set_target_properties(@NAME@::@NAME@ PROPERTIES
    IMPORTED_LOCATION "${@NAME@_LIB_DIR}/lib@NAME@.so.1"
    IMPORTED_SONAME "lib@NAME@.so.1"
    INTERFACE_INCLUDE_DIRECTORIES "${@NAME@_INCLUDE_DIR}")
endif()
