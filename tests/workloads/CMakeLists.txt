# The programs that the live tests and benchmarks trace, built as distributions build theirs: no frame pointers.

# The last two keep every allocation and every frame that the source shows.
set(options -O2 -g -fomit-frame-pointer -Wall -Wextra -Werror -fno-builtin -fno-optimize-sibling-calls)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(APPEND options -mbranch-protection=standard)
endif()

# A third argument replaces -pie.
function(workload name source)
  add_executable(workload_${name} ${source})
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_definitions(workload_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(workload_${name} PRIVATE ${options} -fPIE)
  target_link_options(workload_${name} PRIVATE $<IF:$<BOOL:${ARGN}>,${ARGN},-pie>)
  target_link_libraries(workload_${name} PRIVATE Threads::Threads)
endfunction()

workload(accounting accounting.c)
workload(allocators allocators.cpp)
target_compile_options(workload_allocators PRIVATE -fsized-deallocation)
workload(load load.c)
workload(processes processes.c)
workload(quick quick.c)
workload(stacks stacks.cpp)
workload(static processes.c -static)
target_compile_definitions(workload_static PRIVATE NO_LOADER)

foreach(name plugin minimal)
  add_library(workload_${name} MODULE plugin.c)
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_options(workload_${name} PRIVATE ${options})
endforeach()
target_compile_definitions(workload_minimal PRIVATE REPLACE_MALLOC)

# Exported symbols survive stripping, and tempt a symboliser to name their neighbours after them.
set_target_properties(workload_quick PROPERTIES ENABLE_EXPORTS ON)
add_custom_command(TARGET workload_quick POST_BUILD
  COMMAND ${CMAKE_OBJCOPY} --strip-all quick quick_stripped
  COMMAND ${CMAKE_OBJCOPY} --only-keep-debug quick quick_split.debug
  COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=quick_split.debug quick quick_split
  BYPRODUCTS quick_stripped quick_split quick_split.debug
  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
