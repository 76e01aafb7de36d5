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
workload(bursts bursts.c)
workload(busy busy.cpp)
workload(charged charged.c)
workload(crowd crowd.c)
workload(forest forest.c)
workload(heaps heaps.c)
workload(heaps_static heaps.c -static)
target_link_options(workload_heaps_static PRIVATE -s)
workload(hidden hidden.c)
workload(interrupted interrupted.c)
workload(load load.c)
workload(mebibytes mebibytes.c)
workload(mixture mixture.c)
workload(moments moments.c)
workload(moved moved.c)
workload(objects objects.cpp)
workload(orders orders.cpp)
workload(other_names other_names.cpp)
workload(processes processes.c)
workload(quick quick.c)
workload(resident resident.c)
workload(resident_static resident.c -static)
target_link_options(workload_resident_static PRIVATE -s)
workload(restless restless.c)
workload(stacks stacks.cpp)
workload(unprobed unprobed.c)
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

workload(copied_code copied_code.c)
workload(copied_code_static copied_code.c -static)
workload(in_vdso in_vdso.c)
if(NOT CMAKE_CROSSCOMPILING)
  set(forms ${CMAKE_CURRENT_BINARY_DIR}/forms)
  file(GLOB form_sources CONFIGURE_DEPENDS debug_forms/*)
  add_custom_command(OUTPUT ${forms}/debugdata/shelves
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/debug-forms ${forms}
    DEPENDS ${PROJECT_SOURCE_DIR}/scripts/debug-forms ${form_sources} workload.h)
  add_custom_target(debug_forms ALL DEPENDS ${forms}/debugdata/shelves)
  add_dependencies(unit_tests debug_forms)
  target_compile_definitions(unit_tests PRIVATE LIVEBYTES_DEBUG_FORMS="${forms}")
endif()

workload(embedder embedder.c)
target_link_libraries(workload_embedder PRIVATE ${CMAKE_DL_LIBS})

# A library that Python scripts load: libNAME.so, linked with the others that are named.
function(ctypes_library name source)
  add_library(ctypes_${name} SHARED ${source})
  set_target_properties(ctypes_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_options(ctypes_${name} PRIVATE
    -O2 -g -fomit-frame-pointer -Wall -Wextra -Wno-unused-parameter -Werror -fno-builtin -fno-optimize-sibling-calls)
  list(TRANSFORM ARGN PREPEND ctypes_)
  target_link_libraries(ctypes_${name} PRIVATE Threads::Threads ${ARGN})
endfunction()

ctypes_library(extension extension.c)
ctypes_library(c10 runtimes/c10.cpp)
ctypes_library(torch_npu runtimes/torch_npu.cpp)
ctypes_library(amdhip64 runtimes/hip.c)
ctypes_library(ascend_hal runtimes/ascend_hal.c)
ctypes_library(runtime runtimes/ascend_rt.c ascend_hal)
ctypes_library(ascendcl runtimes/ascend_acl.c runtime ascend_hal)
ctypes_library(cuda runtimes/cuda.c)
set_target_properties(ctypes_cuda PROPERTIES SOVERSION 1)
set_source_files_properties(runtimes/cuda.c PROPERTIES COMPILE_OPTIONS -foptimize-sibling-calls)
find_path(CUDA_HEADERS cuda.h PATHS /usr/local/cuda/include)
if(CUDA_HEADERS)
  target_include_directories(ctypes_cuda SYSTEM PRIVATE ${CUDA_HEADERS})
  target_compile_definitions(ctypes_cuda PRIVATE HAVE_CUDA_H)
endif()

workload(growth growth.c)
workload(shapes shapes.cpp)
target_link_libraries(workload_shapes PRIVATE PkgConfig::sqlite3)
workload(misuse misuse.c)
include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=address HAVE_ADDRESS_SANITIZER)
if(HAVE_ADDRESS_SANITIZER)
  workload(sanitized sanitized.c "-pie;-fsanitize=address")
  workload(sanitized_static sanitized.c "-pie;-fsanitize=address;$<$<C_COMPILER_ID:GNU>:-static-libasan>")
endif()

add_library(refusing_libbpf MODULE refusing_libbpf.c)
target_compile_definitions(refusing_libbpf PRIVATE _GNU_SOURCE)
target_link_libraries(refusing_libbpf PRIVATE ${CMAKE_DL_LIBS})
