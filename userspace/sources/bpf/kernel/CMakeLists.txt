livebytes_library(kernel USES count SYSTEM libbpf)
add_dependencies(lb_kernel bpf_skeleton)
target_include_directories(lb_kernel SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/bpf)
