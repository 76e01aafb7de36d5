# Compiles the BPF programs and embeds them in libbpf skeletons, NAME.skel.h.
find_program(CLANG clang REQUIRED)
find_program(LLVM_STRIP llvm-strip REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(architecture arm64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(architecture x86)
else()
  message(FATAL_ERROR "livebytes runs on x86-64 and arm64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# Instruction set v2 keeps to what Linux 5.10 verifies well, and has no atomics that fetch.
set(flags -target bpf -mcpu=v2 -O2 -g -Wall -Wextra -D__TARGET_ARCH_${architecture} -I${CMAKE_CURRENT_SOURCE_DIR}
  -fdebug-prefix-map=${PROJECT_SOURCE_DIR}/= -idirafter /usr/include/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu)
if(LIVEBYTES_WERROR)
  list(APPEND flags -Werror)
endif()

file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
list(JOIN flags " " flag_text)
foreach(name tracer registers)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.bpf.c)
  add_custom_command(OUTPUT ${name}.skel.h
    COMMAND ${CLANG} ${flags} -c ${source} -o ${name}.debug.o
    COMMAND ${LLVM_STRIP} --strip-debug -o ${name}.bpf.o ${name}.debug.o
    COMMAND ${BPFTOOL} gen skeleton ${name}.bpf.o name ${name}_bpf > ${name}.skel.tmp
    COMMAND ${CMAKE_COMMAND} -E rename ${name}.skel.tmp ${name}.skel.h
    DEPENDS ${source} ${headers}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/bpf)
  list(APPEND skeletons ${name}.skel.h)
  list(APPEND commands
    "{\"directory\": \"${CMAKE_CURRENT_BINARY_DIR}\", \"file\": \"${source}\", \"command\": \"clang ${flag_text} -c ${source}\"}")
endforeach()
add_custom_target(bpf_skeleton DEPENDS ${skeletons})

# For clang-tidy and editors: CMake lists only the files that it compiles itself.
list(JOIN commands ", " command_text)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compile_commands.json "[${command_text}]\n")
