if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(unit)
endif()
add_subdirectory(workloads)
