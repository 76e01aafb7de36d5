livebytes_library(cli USES accounts census_source runtime_source bpf_source sinks)
target_compile_definitions(lb_cli PUBLIC LIVEBYTES_VERSION="${PROJECT_VERSION}")
# Parsing the command line is not worth the time that optimising CLI11 takes.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(livebytes main.cpp)
target_link_libraries(livebytes PRIVATE lb_cli)
set_target_properties(livebytes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
