file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(livebytes ${sources})
target_link_libraries(livebytes PRIVATE lb_tracing lb_recording lb_exporters)
target_compile_definitions(livebytes PRIVATE LIVEBYTES_VERSION="${PROJECT_VERSION}")
set_target_properties(livebytes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Parsing the command line is not worth the time that optimising CLI11 takes.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
