add_executable(floor floor.cpp)
target_link_libraries(floor PRIVATE lb_follow)
