function(livebytes_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LIVEBYTES_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  # GCC takes each included source for a header, in which an anonymous namespace would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# livebytes_library(NAME [USES other...] [SYSTEM pkg-config-name...])
# Makes the static library lb_NAME from every source file in the current folder but main.cpp.
function(livebytes_library name)
  cmake_parse_arguments(ARG "" "" "USES;SYSTEM" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(lb_${name} STATIC ${sources})
  livebytes_unity(lb_${name})
  target_include_directories(lb_${name} PUBLIC
    ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/userspace ${PROJECT_SOURCE_DIR}/bpf)
  list(TRANSFORM ARG_USES PREPEND lb_)
  target_link_libraries(lb_${name} PUBLIC ${ARG_USES})
  foreach(package IN LISTS ARG_SYSTEM)
    pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
    target_link_libraries(lb_${name} PUBLIC PkgConfig::${package})
  endforeach()
endfunction()
