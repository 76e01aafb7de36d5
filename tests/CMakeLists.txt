add_subdirectory(unit)
add_subdirectory(workloads)
