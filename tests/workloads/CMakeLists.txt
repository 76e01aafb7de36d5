# The programs that the live tests and benchmarks trace, built as distributions build theirs: no frame pointers.

function(workload name source)
  add_executable(workload_${name} ${source})
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_definitions(workload_${name} PRIVATE _GNU_SOURCE)
  # The last two keep every allocation and every frame that the source shows.
  target_compile_options(workload_${name} PRIVATE
    -O2 -g -fPIE -fomit-frame-pointer -Wall -Wextra -Werror -fno-builtin -fno-optimize-sibling-calls)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    target_compile_options(workload_${name} PRIVATE -mbranch-protection=standard)
  endif()
  target_link_options(workload_${name} PRIVATE -pie)
  target_link_libraries(workload_${name} PRIVATE Threads::Threads)
endfunction()

workload(accounting accounting.c)
workload(load load.c)
workload(quick quick.c)
workload(stacks stacks.cpp)

# Exported symbols survive stripping, and tempt a symboliser to name their neighbours after them.
set_target_properties(workload_quick PROPERTIES ENABLE_EXPORTS ON)
add_custom_command(TARGET workload_quick POST_BUILD
  COMMAND ${CMAKE_OBJCOPY} --strip-all quick quick_stripped
  COMMAND ${CMAKE_OBJCOPY} --only-keep-debug quick quick_split.debug
  COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=quick_split.debug quick quick_split
  BYPRODUCTS quick_stripped quick_split quick_split.debug
  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
