# A cross build could not run the generator.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

add_executable(write_manual main.cpp)
target_link_libraries(write_manual PRIVATE lb_cli)
set(pages livebytes.1 livebytes.bash livebytes.zsh flags.md)
add_custom_command(OUTPUT ${pages} COMMAND write_manual ${CMAKE_CURRENT_BINARY_DIR} DEPENDS write_manual)
add_custom_target(manual ALL DEPENDS ${pages})
